package executor_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
	"fission.local/fission/pkg/server/internal/table"
)

// rig is an executor in virtual time, between a driver and routers that only keep books.
// One mutex guards both, so that each can check the other's.
type rig struct {
	t        testing.TB
	store    store.Store
	cache    *store.Cache
	executor *executor.Executor
	stop     func()

	revisions *revision.Recorder

	mu                   sync.Mutex
	observer             driver.Observer
	serial               int
	running              map[string]*fakeInstance
	replicas             map[driver.Key]driver.Replicas
	pools                map[driver.Key]int
	routers              []*fakeRouter
	started, mostRunning int
	flaked               bool
	memory               fakeMemory
	faults               []string // Broken promises.
	ran                  []string // The commands that tasks have begun, each with its code.
}

type fakeInstance struct {
	driver.Instance
	code     string
	loaded   string // The code, the secret and the image.
	inFlight int
	// command is that of a task, and stopping closes when that is asked to end.
	command   string
	stopping  chan struct{}
	keepsData bool
}

const startTime = 100 * time.Millisecond

func newRig(t *testing.T, routers int) *rig {
	r := &rig{t: t, running: map[string]*fakeInstance{}}
	r.replicas, r.pools = map[driver.Key]driver.Replicas{}, map[driver.Key]int{}
	r.store, r.cache = storetest.New(t)
	r.revisions = revision.NewRecorder(r.store, r.cache)
	stop, cancel := context.WithCancel(context.Background())
	cancel()
	r.revisions.Run(stop) // This ends its queue, as the rig records each revision by itself.
	for i := range routers {
		r.routers = append(r.routers, &fakeRouter{rig: r, name: fmt.Sprint("router-", i), due: make(chan struct{}, 1)})
	}
	r.start()
	t.Cleanup(func() {
		r.stop()
		time.Sleep(time.Hour) // Whatever sleeps must wake before the bubble ends.
		for _, fault := range r.faults {
			t.Error(fault)
		}
	})
	r.write(&api.Environment{ObjectMeta: named("env"), Spec: api.EnvironmentSpec{
		Poolsize: 2, Runtime: api.Runtime{Builtin: api.Node},
	}})
	return r
}

func (r *rig) start() { r.startAfter(func(*executor.Executor) {}) }

// startAfter lets requests reach the executor before it has adopted anything.
func (r *rig) startAfter(early func(*executor.Executor)) {
	ctx, cancel := context.WithCancel(context.Background())
	e := executor.New(executor.Config{
		Store: r.store, Cache: r.cache, Driver: r, PoolIdle: time.Hour, KeptBytes: 1 << 30, Check: check, Dial: r.dial,
	})
	early(e)
	var group sync.WaitGroup
	group.Go(func() { _ = e.Run(ctx) })
	<-e.Ready()
	for _, router := range r.routers {
		near, far := net.Pipe()
		group.Go(func() { e.ServeRouter(ctx, router.name, table.NewStream[table.Report, table.Update](far)) })
		group.Go(func() { router.follow(ctx, table.NewStream[table.Update, table.Report](near)) })
	}
	r.executor, r.stop = e, func() { cancel(); group.Wait() }
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

// put stores an object as kubectl would, and has the revisions recorded.
func (r *rig) put(obj api.Object) store.Write {
	r.t.Helper()
	api.Default(obj)
	ctx := context.Background()
	written, err := r.store.Create(ctx, obj)
	for tries := 0; err != nil && tries < 100; tries++ {
		old, _ := r.store.Get(ctx, api.KindOf(obj), obj.GetNamespace(), obj.GetName())
		obj.SetResourceVersion(old.GetResourceVersion())
		written, err = r.store.Update(ctx, obj)
	}
	if err == nil {
		err = r.cache.Await(ctx, store.Wrote(written))
	}
	for _, fn := range append(r.cache.Referrers(api.KindFunction, api.KeyOf(obj)), obj) {
		if err == nil && api.KindOf(fn) == api.KindFunction {
			err = r.revisions.Record(ctx, api.KeyOf(fn))
		}
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return store.Wrote(written)
}

// write stores an object as the controller would, and returns why it does not serve, if it does not.
func (r *rig) write(obj api.Object) (reasons string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	failures, err := r.executor.Release(ctx, "", []store.Write{r.put(obj)}, api.Rollout{})
	if err != nil {
		r.t.Fatal(err)
	}
	return reasonsOf(failures)
}

func (r *rig) delete(kind api.Kind, name string) {
	if err := r.store.Delete(context.Background(), kind, "default", name); err != nil {
		r.t.Fatal(err)
	}
}

// code is a package. The rig cannot load "broken", loads "flaky" from its second try on, never
// finishes loading "hang", and fails the checks of "unhealthy". An instance of "crashing" exits at once,
// and one of "frail" or "frail too" after five seconds, as with such a Secret.
// An instance of "lambda" takes one request at a time.
func code(name, text string) *api.Package {
	return &api.Package{ObjectMeta: named(name), Spec: api.PackageSpec{
		Environment: api.Reference{Name: "env"}, Deployment: api.LiteralArchive([]byte(text)),
	}}
}

func function(name, pkg string, spec api.FunctionSpec) *api.Function {
	spec.Environment.Name, spec.Package.PackageRef.Name = "env", pkg
	return &api.Function{ObjectMeta: named(name), Spec: spec}
}

func (r *rig) setCode(text string)          { r.write(code("pkg", text)) }
func (r *rig) deploy(spec api.FunctionSpec) { r.write(function("fn", "pkg", spec)) }

func check(_ context.Context, _ driver.Instance, load *driver.Load, _ string) error {
	if string(load.Code.Literal) == "unhealthy" {
		return errors.New("answered 500")
	}
	return nil
}

func (r *rig) instances() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.running))
}

func (r *rig) ready() metav1.Condition {
	time.Sleep(time.Second)
	conditions := store.Get[*api.Function](r.cache, "default", "fn").Status.Conditions
	return *meta.FindStatusCondition(conditions, api.ConditionReady)
}

func (r *rig) crash(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.running[id]; i != nil {
		delete(r.running, id)
		r.observer.Exited(id, "exit code 1")
		r.replenish(i.Function)
	}
}

func (r *rig) evict(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.observer.Leaving(id)
}

func (*rig) Builtin(environment *api.Environment) api.Builtin {
	return environment.Spec.Runtime.Builtin
}
func (*rig) Autoscales() bool                                     { return false }
func (*rig) Admit(api.Object, *api.Environment) ([]string, error) { return nil, nil }
func (*rig) Pods() []api.Pod                                      { return nil }
func (*rig) DeletePod(context.Context, string, string) error      { return errors.ErrUnsupported }

func (r *rig) Start(_ context.Context, observer driver.Observer) (driver.Leftovers, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.observer = observer
	var names []string
	for _, router := range r.routers {
		names = append(names, router.name)
	}
	observer.Routers(names)
	for _, i := range r.running {
		observer.Started(i.Instance)
	}
	leftovers := driver.Leftovers{Pools: slices.Collect(maps.Keys(r.pools)), Replicas: map[driver.Key]int{}}
	for key, replicas := range r.replicas {
		leftovers.Replicas[key] = replicas.Count
	}
	return leftovers, nil
}

func (r *rig) KeepPool(environment *api.Environment, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pools[driver.Key{Namespace: environment.Namespace, Name: environment.Name}] = size
}

func (r *rig) DropPool(key driver.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pools, key)
}

func loadTime(load *driver.Load) time.Duration {
	if string(load.Code.Literal) == "hang" {
		return load.Function.Spec.StartTimeout()
	}
	return startTime
}

func (r *rig) Specialize(ctx context.Context, load *driver.Load) error {
	select {
	case <-time.After(loadTime(load)):
	case <-ctx.Done():
		return ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, kept := r.pools[driver.Key{Namespace: "default", Name: load.Environment.Name}]; !kept {
		return errors.New("the environment has no pool")
	}
	return r.launch(load)
}

func (r *rig) count(version string) (count int) {
	for _, i := range r.running {
		if i.Version == version && i.Task.ID == "" {
			count++
		}
	}
	return count
}

func (r *rig) launch(load *driver.Load) error {
	text, value := string(load.Code.Literal), ""
	if len(load.Secrets) > 0 {
		value = string(load.Secrets[0].Data["value"])
	}
	loaded := text + " " + value + " " + load.Environment.Spec.Runtime.Image
	if load.Task.ID != "" {
		r.launchTask(load)
		return nil
	}
	if flakes := text == "flaky" && !r.flaked; flakes || text == "hang" || strings.Contains(loaded, "broken") {
		r.flaked = r.flaked || flakes
		return errors.New("syntax error on line 1")
	}
	r.serial++
	r.started++
	id := fmt.Sprintf("i%03d", r.serial)
	i := &fakeInstance{code: text, loaded: loaded, Instance: driver.Instance{
		ID: id, Function: load.Key, Version: load.Version, Address: id, Pod: id, Executor: load.Function.Spec.Executor(),
		Requests: load.RequestsPerInstance, Startup: costs[text].Saves,
	}}
	r.takeData(i, load)
	if text == "lambda" {
		i.Requests = 1
	}
	r.running[id] = i
	r.mostRunning = max(r.mostRunning, len(r.running))
	if count, limit := r.count(load.Version), load.Function.Spec.MaxInstances(); count > limit {
		r.faults = append(r.faults, fmt.Sprintf("%d instances, with a limit of %d", count, limit))
	}
	r.observer.Started(i.Instance)
	lives := map[string]time.Duration{"crashing": 300 * time.Millisecond, "frail": 5 * time.Second}
	if life := max(lives[strings.TrimSuffix(text, " too")], lives[value]); life > 0 {
		time.AfterFunc(life, func() { r.crash(id) })
	}
	return nil
}

func (r *rig) KeepReplicas(replicas driver.Replicas) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replicas[replicas.Load.Key] = replicas
	r.replenish(replicas.Load.Key)
}

func (r *rig) replenish(key driver.Key) {
	load := r.replicas[key].Load
	if load == nil {
		return
	}
	time.AfterFunc(loadTime(load), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		desired, wanted := r.replicas[key]
		for wanted && desired.Load.Version == load.Version && r.count(desired.Load.Version) < desired.Count {
			if err := r.launch(desired.Load); err != nil {
				r.observer.Failed(key, desired.Load.Version, err)
				return
			}
		}
	})
}

func (r *rig) DropReplicas(key driver.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.replicas, key)
}

func (r *rig) Stop(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.running[id]; i != nil {
		if i.inFlight > 0 {
			r.faults = append(r.faults, id+" was stopped while it was busy")
		}
		delete(r.running, id)
		r.replenish(i.Function)
	}
}
