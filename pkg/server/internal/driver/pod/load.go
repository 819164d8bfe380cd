package pod

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/podagent"
	"fission.local/fission/pkg/server/internal/web"
)

// postMortemWait is how long the kubelet gets to say why a container has died.
const postMortemWait = 5 * time.Second

// errUnfit marks the failure of a load that is no fault of the function's, so another pod may do.
var errUnfit = errors.New("the pod could not be loaded")

// attempt is one load of one pod.
type attempt struct {
	member *member
	load   *driver.Load
	id     string
	began  time.Time
	agent  web.Peer
	link   context.Context
}

// begin claims a pod that canLoad. It needs the lock, and run must follow.
func (m *member) begin(load *driver.Load) attempt {
	m.loading, m.tenant = append(m.loading, load), load.Key.Namespace
	return attempt{m, load, m.object.Name + "-" + rand.String(6), time.Now(), m.agent, m.link}
}

// run returns nil once the instance has been reported as started. It passes the
// outcome to conclude, under the lock, before the pod is free for another load.
func (d *Driver) run(ctx context.Context, a attempt, conclude func(error)) error {
	m := a.member
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.link, cancel)()
	var state podagent.State
	err := a.agent.Call(call, http.MethodPost, podagent.InstancesPath, d.loadRequest(a), &state)
	if err != nil {
		err = d.explain(ctx, a, err)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		d.accept(m, state)
		if cause := exitCause(state, a.id); cause != "" {
			err = errors.New(cause)
		} else if m.instances[a.id] == nil && (m.retired || m.ctx.Err() != nil) && !m.isReplica() {
			err = fmt.Errorf("%w: %s was given up meanwhile", errUnfit, m.object.Name)
		}
	}
	at := slices.Index(m.loading, a.load)
	m.loading = slices.Delete(m.loading, at, at+1)
	conclude(err)
	d.review(m)
	return err
}

func (d *Driver) loadRequest(a attempt) podagent.LoadRequest {
	if a.load.Environment == nil { // Kubernetes has given the container all that it needs.
		bare := *a.load
		bare.Secrets, bare.ConfigMaps = nil, nil
		return podagent.LoadRequest{ID: a.id, Load: &bare}
	}
	links := map[string]string{}
	if code := a.load.Code; len(code.Literal) == 0 {
		links[code.URL] = d.config.Link(code)
	}
	for _, library := range runtimes.Get(d.Builtin(a.load.Environment)).Libraries {
		archive := library.Archive(a.load.Environment)
		links[archive.URL] = d.config.Link(archive)
	}
	return podagent.LoadRequest{ID: a.id, Load: a.load, Links: links}
}

// explain turns the error of a load call into one for the function's author, or into an errUnfit.
func (d *Driver) explain(ctx context.Context, a attempt, err error) error {
	m := a.member
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("its code was still loading: %w", context.Cause(ctx))
	case answered && refusal.ErrStatus.Code == http.StatusUnprocessableEntity:
		if a.load.Environment == nil || d.Builtin(a.load.Environment) != "" {
			return errors.New(refusal.Error())
		}
		// Most images print the cause, and answer only that there was one.
		var log containerLog
		d.locked(func() { log = containerLogOf(m, a.load.Key, a.id) })
		return errors.New(strings.TrimSpace(refusal.Error() + "\n" + d.lastOutput(ctx, log, a.began)))
	case answered, isDialFailure(err):
		return fmt.Errorf("%w: %w", errUnfit, err)
	}
	// The agent died during the load. Where the kernel kills whole containers, the function may be why.
	ctx, cancel := context.WithTimeout(ctx, postMortemWait)
	defer cancel()
	var cause string
	d.await(ctx, func() bool {
		if m.isLeaving() || m.ctx.Err() != nil {
			return true
		}
		cause = m.death(a.began)
		return cause != ""
	})
	if strings.Contains(cause, "out of memory") {
		return errors.New(cause)
	}
	return fmt.Errorf("%w: %w", errUnfit, err)
}
