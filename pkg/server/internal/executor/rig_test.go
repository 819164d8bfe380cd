package executor_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/store/storetest"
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

	mu       sync.Mutex
	observer driver.Observer
	serial   int
	running  map[string]*fakeInstance
	replicas map[driver.Key]driver.Replicas
	pools    map[driver.Key]int
	routers  []*fakeRouter
	started  int
	faults   []string // Broken promises.
}

type fakeInstance struct {
	driver.Instance
	code     string
	inFlight int
}

const startTime = 100 * time.Millisecond

func newRig(t *testing.T, routers int) *rig {
	r := &rig{t: t, running: map[string]*fakeInstance{}}
	r.replicas, r.pools = map[driver.Key]driver.Replicas{}, map[driver.Key]int{}
	r.store, r.cache = storetest.New(t)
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

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	e := executor.New(executor.Config{Store: r.store, Cache: r.cache, Driver: r, PoolIdle: time.Hour})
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

// write stores an object, and returns once the routers serve it.
func (r *rig) write(obj api.Object) {
	r.t.Helper()
	api.Default(obj)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	written, err := r.store.Create(ctx, obj)
	for tries := 0; err != nil && tries < 100; tries++ {
		old, _ := r.store.Get(ctx, api.KindOf(obj), obj.GetNamespace(), obj.GetName())
		obj.SetResourceVersion(old.GetResourceVersion())
		written, err = r.store.Update(ctx, obj)
	}
	if err == nil {
		err = r.executor.Sync(ctx, store.Wrote(written))
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) delete(kind api.Kind, name string) {
	if err := r.store.Delete(context.Background(), kind, "default", name); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) setCode(code string) {
	r.write(&api.Package{ObjectMeta: named("pkg"), Spec: api.PackageSpec{
		Environment: api.Reference{Name: "env"}, Deployment: api.LiteralArchive([]byte(code)),
	}})
}

func (r *rig) deploy(spec api.FunctionSpec) {
	spec.Environment.Name, spec.Package.PackageRef.Name = "env", "pkg"
	r.write(&api.Function{ObjectMeta: named("fn"), Spec: spec})
}

func (r *rig) instances() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.running))
}

func (r *rig) ready() metav1.Condition {
	time.Sleep(time.Second)
	return store.Get[*api.Function](r.cache, "default", "fn").Status.Conditions[0]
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

func (r *rig) Specialize(ctx context.Context, load *driver.Load) error {
	select {
	case <-time.After(startTime):
	case <-ctx.Done():
		return ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.launch(load)
}

func (r *rig) count(version string) (count int) {
	for _, i := range r.running {
		if i.Version == version {
			count++
		}
	}
	return count
}

func (r *rig) launch(load *driver.Load) error {
	if string(load.Code.Literal) == "broken" {
		return errors.New("syntax error on line 1")
	}
	r.serial++
	r.started++
	id := fmt.Sprintf("i%03d", r.serial)
	i := &fakeInstance{code: string(load.Code.Literal), Instance: driver.Instance{
		ID: id, Function: load.Key, Version: load.Version, Address: id, Pod: id, Executor: load.Function.Spec.Executor(),
	}}
	r.running[id] = i
	if count, limit := r.count(load.Version), load.Function.Spec.MaxInstances(); count > limit {
		r.faults = append(r.faults, fmt.Sprintf("%d instances, with a limit of %d", count, limit))
	}
	r.observer.Started(i.Instance)
	return nil
}

func (r *rig) KeepReplicas(replicas driver.Replicas) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replicas[replicas.Load.Key] = replicas
	r.replenish(replicas.Load.Key)
}

func (r *rig) replenish(key driver.Key) {
	time.AfterFunc(startTime, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		desired, wanted := r.replicas[key]
		for wanted && r.count(desired.Load.Version) < desired.Count {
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
