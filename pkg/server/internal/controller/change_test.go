package controller_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// publisher stands in for the executor, and records what it is asked.
type publisher struct {
	failure  error
	verdict  func() []api.RolloutFailure
	released atomic.Value // The last id.
	mu       sync.Mutex
	log      []string
}

func (p *publisher) record(call string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, call)
	return p.failure
}

// calls returns those since it was last asked.
func (p *publisher) calls() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() { p.log = nil }()
	return strings.Join(p.log, "; ")
}

func (*publisher) Await(context.Context, []api.Reference, func(api.BuildProgress)) ([]api.RolloutFailure, error) {
	return nil, nil
}

func (p *publisher) Propose(_ context.Context, _ string, change api.ChangeSet) ([]api.RolloutFailure, error) {
	if err := p.record(fmt.Sprint("propose ", len(change.Writes))); err != nil || p.verdict == nil {
		return nil, err
	}
	return p.verdict(), nil
}

func (p *publisher) Hold(_ context.Context, _ string, keys []api.Key, _ time.Duration) error {
	var paths []string
	for _, key := range keys {
		paths = append(paths, key.Path())
	}
	return p.record(fmt.Sprint("hold ", paths))
}

func (p *publisher) Release(
	_ context.Context, hold string, writes []store.Write, _ api.Rollout,
) ([]api.RolloutFailure, error) {
	p.released.Store(hold)
	if hold == "" && len(writes) == 1 {
		return nil, p.record("sync " + writes[0].Path())
	}
	return nil, p.record(fmt.Sprint("release ", len(writes)))
}

// failingStore refuses writes once a number of them has passed: one only, or as a crash does, all.
type failingStore struct {
	store.Store
	left    atomic.Int64
	crashes bool
}

func (s *failingStore) pass() error {
	if left := s.left.Add(-1); left == -1 || left < 0 && s.crashes {
		return errors.New("the store has failed")
	}
	return nil
}

func (s *failingStore) Create(ctx context.Context, obj api.Object) (api.Object, error) {
	if err := s.pass(); err != nil {
		return nil, err
	}
	return s.Store.Create(ctx, obj)
}

func (s *failingStore) Update(ctx context.Context, obj api.Object) (api.Object, error) {
	if err := s.pass(); err != nil {
		return nil, err
	}
	return s.Store.Update(ctx, obj)
}

func (s *failingStore) Delete(ctx context.Context, kind api.Kind, namespace, name string) error {
	if err := s.pass(); err != nil {
		return err
	}
	return s.Store.Delete(ctx, kind, namespace, name)
}

func writes(action api.Action, objects ...api.Object) (all []api.Write) {
	for _, obj := range objects {
		all = append(all, api.Write{Action: action, Object: obj})
	}
	return all
}

func (r *rig) apply(groups ...[]api.Write) ([]api.Outcome, error) {
	var all []api.Write
	for _, group := range groups {
		all = append(all, group...)
	}
	return r.Apply(r.Context(), all)
}

// state lists each package with its code, each function with its entrypoint, and the routes and revisions.
func (r *rig) state() (text string) {
	packages, _ := api.Of[*api.Package](r.Client).List(r.Context(), "")
	for _, pkg := range packages {
		text += fmt.Sprintf("%s=%s ", pkg.Name, pkg.Spec.Deployment.Literal)
	}
	functions, _ := api.Of[*api.Function](r.Client).List(r.Context(), "")
	for _, fn := range functions {
		text += fmt.Sprintf("%s:%s ", fn.Name, fn.Spec.Package.FunctionName)
	}
	return fmt.Sprint(text, r.names(api.KindHTTPTrigger), r.names(api.KindFunctionRevision))
}

// version is a package, and a function whose entrypoint exists only in that code.
func version(name string) []api.Object {
	fn := function("hello", "p")
	fn.Spec.Package.FunctionName = name
	return []api.Object{packageOf(named("p"), name), fn}
}

const (
	firstState  = "p=one hello:one [old] [hello.v1]"
	secondState = "p=two hello:two [new] [hello.v1 hello.v2]"
)

func (r *rig) writeFirst() {
	_, err := r.apply(writes(api.Create, version("one")...), writes(api.Create, route(named("old"), "/hello", hello)))
	r.want(fmt.Sprint(err, " ", r.state()), "<nil> "+firstState)
}

// writeSecond changes code and entrypoint, and renames the route.
func (r *rig) writeSecond() error {
	_, err := r.apply(writes(api.Update, version("two")...),
		writes(api.Create, route(named("new"), "/hello", hello)), writes(api.Delete, route(named("old"), "/hello", hello)))
	return err
}

func TestAChangeIsServedAndRecordedAsOne(t *testing.T) {
	executor := &publisher{}
	r := newRig(t, func(config *controller.Config) { config.Publisher = executor })
	r.writeFirst()
	executor.calls()
	r.want(fmt.Sprint(r.writeSecond(), " ", r.state()), "<nil> "+secondState)
	r.want(executor.calls(),
		"hold [Package/default/p Function/default/hello HTTPTrigger/default/new HTTPTrigger/default/old]; release 4")
}

func TestOneRefusalStoresNothingAndEachIsReported(t *testing.T) {
	r := newRig(t)
	r.writeFirst()
	stale := version("two")
	stale[1].SetResourceVersion("1")
	outcomes, err := r.apply(writes(api.Update, stale...),
		writes(api.Create, route(named("twin"), "/hello", hello), environment("go", api.Go), function("hello", "p")))
	r.want(fmt.Sprint(apierrors.IsConflict(err), " ", r.state()), "true "+firstState)
	for i, want := range []string{"<nil>", "has changed since", "[{default old}]", "no Go here", "written twice"} {
		r.want(fmt.Sprint(outcomes[i].Err(), outcomes[i].Overlaps), want)
	}
	r.want(fmt.Sprint(r.Objects(api.KindPackage).Delete(t.Context(), "default", "p")), `used by function "hello"`)
	_, err = r.apply(writes(api.Delete, version("one")...))
	r.want(fmt.Sprint(err, " ", r.state()), "<nil> [old] []")
}

func TestAChangeThatFailsAtAnyWriteIsUndone(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		for passing := range int64(4) {
			failing := &failingStore{crashes: crashes}
			var config controller.Config
			r := newRig(t, func(c *controller.Config) {
				failing.Store, c.Store = c.Store, failing
				config = *c
			})
			failing.left.Store(100)
			r.writeFirst()
			failing.left.Store(passing)
			r.want(r.writeSecond(), "the store has failed")
			failing.left.Store(100)
			if crashes {
				controller.New(config).Recover(t.Context())
			}
			// After a real crash no recorder runs, so only here can half a change become a revision.
			r.want(r.state(), map[bool]string{false: firstState, true: "p=one hello:one [old]"}[crashes])
			r.want(fmt.Sprint(r.writeSecond(), " ", r.state()), "<nil> p=two hello:two [new]")
		}
	}
}
