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
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/web"
)

// exitReasonWait is how long the kubelet gets to say why a container has died.
const exitReasonWait = 5 * time.Second

// errBadPod marks the failure of a load that is no fault of the function's, so another pod may do.
var errBadPod = errors.New("the pod could not be loaded")

// loader has agents load functions.
type loader struct {
	*tracker
	logs logReader
	link func(api.Archive) string
}

// attempt is one load of one pod.
type attempt struct {
	pod   *trackedPod
	load  *driver.Load
	id    string
	began time.Time
	agent connection
	key   []byte
	stays bool
}

// newAttempt claims a pod that canLoad. It needs the lock, and run must follow.
func newAttempt(pod *trackedPod, load *driver.Load) attempt {
	pod.loading, pod.tenant, pod.lastLoad = append(pod.loading, load), load.Key.Namespace, time.Now()
	return attempt{
		pod: pod, load: load, id: pod.Name + "-" + rand.String(6), began: time.Now(), agent: pod.agent,
		key: pod.state.LoadKey, stays: pod.mayStay(load),
	}
}

// run returns nil once the instance has been reported as started. It passes the
// outcome to finish, under the lock, before the pod is free for another load.
func (l loader) run(ctx context.Context, a attempt, finish func(error)) error {
	pod := a.pod
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.agent.stream, cancel)()
	var state podagent.State
	request, err := l.loadRequest(a).Seal(a.key)
	if err == nil {
		err = a.agent.peer.Call(call, http.MethodPost, podagent.InstancesPath, request, &state)
	}
	if err != nil {
		err = l.explain(ctx, a, err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.instances.update(pod, state)
		if cause := exitCause(state, a.id); cause != "" {
			err = errors.New(cause)
		} else if pod.instances[a.id] == nil && (pod.retired || pod.ctx.Err() != nil) && !pod.isReplica() {
			err = fmt.Errorf("%w: %s was retired meanwhile", errBadPod, pod.Name)
		}
	}
	at := slices.Index(pod.loading, a.load)
	pod.loading, pod.lastLoad = slices.Delete(pod.loading, at, at+1), time.Now()
	finish(err)
	l.review(pod)
	return err
}

func (l loader) loadRequest(a attempt) podagent.LoadRequest {
	if a.load.Environment == nil { // Kubernetes has given the container all that it needs.
		bare := *a.load
		bare.Secrets, bare.ConfigMaps = nil, nil
		return podagent.LoadRequest{ID: a.id, Load: &bare}
	}
	links := map[string]string{}
	if code := a.load.Code; len(code.Literal) == 0 {
		links[code.URL] = l.link(code)
	}
	for _, library := range runtimes.Get(a.load.Environment.Spec.Runtime.Builtin).Libraries {
		archive := library.Archive(a.load.Environment)
		links[archive.URL] = l.link(archive)
	}
	return podagent.LoadRequest{ID: a.id, Load: a.load, Links: links, Stays: a.stays}
}

// explain turns the error of a load call into one for the function's author, or into an errBadPod.
func (l loader) explain(ctx context.Context, a attempt, err error) error {
	pod := a.pod
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("its code was still loading: %w", context.Cause(ctx))
	case answered && refusal.ErrStatus.Code == http.StatusUnprocessableEntity:
		if a.load.Environment == nil || a.load.Environment.Spec.Runtime.Builtin != "" {
			return errors.New(refusal.Error())
		}
		// Most images print the cause, and answer only that there was one.
		var log containerLog
		l.locked(func() { log = containerLogOf(pod, a.load.Key, string(a.load.Function.UID), a.id) })
		return errors.New(strings.TrimSpace(refusal.Error() + "\n" + l.logs.lastOutput(ctx, log, a.began)))
	case answered, isDialFailure(err), web.HostIsGone(err), web.HostIsGone(context.Cause(a.agent.stream)):
		return fmt.Errorf("%w: %w", errBadPod, err)
	}
	// The agent died during the load. Where the kernel kills whole containers, the function may be why.
	ctx, cancel := context.WithTimeout(ctx, exitReasonWait)
	defer cancel()
	var cause string
	var outOfMemory bool
	l.await(ctx, func() bool {
		if pod.isLeaving() || pod.ctx.Err() != nil {
			return true
		}
		cause, outOfMemory = pod.causeOfDeath(a.began), pod.ranOutOfMemory(a.began)
		return cause != ""
	})
	if outOfMemory {
		return errors.New(cause)
	}
	return fmt.Errorf("%w: %w", errBadPod, err)
}
