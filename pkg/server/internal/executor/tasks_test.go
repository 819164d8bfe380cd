package executor_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/workload"
)

// takeData is where a real agent would wait for the lock, with requests waiting in turn.
func (r *rig) takeData(i *fakeInstance, load *driver.Load) {
	i.keepsData = load.Function.Spec.KeepsData()
	for _, other := range r.running {
		if i.keepsData && other.keepsData && other.Version != i.Version {
			r.faults = append(r.faults, fmt.Sprintf("%s was loaded beside %s %s", i.code, other.code, other.command))
		}
	}
}

// launchTask knows the worker "crash", and takes any other for one that runs until it is stopped.
func (r *rig) launchTask(load *driver.Load) {
	r.serial++
	id := fmt.Sprintf("t%03d", r.serial)
	i := &fakeInstance{code: string(load.Code.Literal), command: load.Function.Spec.Command, stopping: make(chan struct{})}
	i.Instance = driver.Instance{ID: id, Function: load.Key, Version: load.Version, Pod: id, Task: load.Task}
	r.takeData(i, load)
	r.running[id] = i
	r.observer.Started(i.Instance)
	if load.Task.Kind == workload.WorkerTask {
		r.ran = append(r.ran, i.command+" "+i.code)
	}
	if i.command == "crash" {
		time.AfterFunc(startTime, func() { r.crash(id) })
	}
}

// dial plays a task's host. A command is a duration, and fails with the code "unmigratable". A stop takes a second.
func (r *rig) dial(_ context.Context, instance driver.Instance, _ string) (*api.TaskConn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.running[instance.ID]
	if i == nil {
		return nil, errors.New("connection refused")
	}
	near, far := net.Pipe()
	go func() {
		conn := api.NewTaskConn(far)
		defer conn.Close()
		if first, _ := conn.Receive(); first.Start != nil {
			r.runCommand(i, conn)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if i.stopping != nil {
			close(i.stopping)
			i.stopping = nil
		}
		time.AfterFunc(time.Second, func() { r.crash(i.ID) })
	}()
	return api.NewTaskConn(near), nil
}

func (r *rig) runCommand(i *fakeInstance, conn *api.TaskConn) {
	r.mu.Lock()
	r.ran = append(r.ran, i.Task.Process+" "+i.code)
	stopping := i.stopping
	r.mu.Unlock()
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for _, err := conn.Receive(); err == nil; _, err = conn.Receive() {
		}
	}()
	_ = conn.Send(api.TaskFrame{Started: true})
	duration, _ := time.ParseDuration(i.command)
	code := 0
	if i.code == "unmigratable" {
		code = 1
	}
	select {
	case <-time.After(duration):
	case <-stopping:
	case <-gone:
	}
	_ = conn.Send(api.TaskFrame{Exit: &code})
	<-gone
}

// history is what has run since the last call, leaving out workers.
func (r *rig) history() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	ran := slices.DeleteFunc(r.ran, func(line string) bool { return strings.HasPrefix(line, "work") })
	r.ran = nil
	return strings.Join(ran, ", ")
}

// workers has the code of those that run.
func (r *rig) workers() string {
	time.Sleep(5 * time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	var codes []string
	for _, i := range r.running {
		if i.Task.Kind == workload.WorkerTask {
			codes = append(codes, i.code)
		}
	}
	return strings.Join(codes, " ")
}

// run begins a task, and returns what waits for its end.
func (r *rig) run(task api.Task) (wait func() string) {
	near, far := net.Pipe()
	go r.executor.ServeTask(context.Background(), api.Reference{Namespace: "default", Name: "fn"}, api.NewTaskConn(far))
	ended := make(chan string, 1)
	go func() {
		code, err := api.NewTaskConn(near).Run(context.Background(), task, api.TaskStreams{Out: io.Discard, Err: io.Discard})
		ended <- fmt.Sprint(code, " ", err)
	}()
	time.Sleep(time.Second)
	return func() string { return <-ended }
}

// withProcesses runs a test on an app with a release command and a worker, with data and without.
func withProcesses(t *testing.T, test func(r *rig, spec api.FunctionSpec)) {
	for _, writes := range []api.Writes{api.KeepWrites, api.DiscardWrites} {
		t.Run(string(writes), func(t *testing.T) {
			onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
				spec = withData(spec, writes)
				r.want("the first", r.command(api.Rollout{}, secret("one"), function("fn", "pkg", spec)), "")
				r.want("the first", r.history()+", "+r.workers(), "release one, one")
				test(r, spec)
			})
		})
	}
}

func withData(spec api.FunctionSpec, writes api.Writes) api.FunctionSpec {
	spec.Kind, spec.Writes, spec.Secrets = api.App, writes, []api.Reference{{Name: "key"}}
	spec.Release, spec.Workers = "2s", map[string]string{"jobs": "work"}
	spec.Concurrency = min(spec.Concurrency, 1)
	spec.InvokeStrategy.ExecutionStrategy.MaxScale = min(spec.InvokeStrategy.ExecutionStrategy.MaxScale, 1)
	return spec
}

func TestAReleaseCommandRunsOnceForEachReleaseAndAtNoOtherTime(t *testing.T) {
	withProcesses(t, func(r *rig, _ api.FunctionSpec) {
		r.want("a deploy", r.command(together, code("pkg", "two"))+r.history(), "release two")
		r.want("the same again", r.command(together, code("pkg", "two"))+r.history(), "")
		r.want("a failure", r.command(together, code("pkg", "unmigratable")), "ReleaseFailed")
		r.want("after it", r.history()+", "+r.call(0, 0).code+", "+r.workers(), "release unmigratable, two, two")
		r.want("a secret", r.write(secret("two"))+r.history()+r.call(0, 0).loaded, "two two ")
		r.want("a rollback", r.command(api.Rollout{Together: true, Rollback: true}, code("pkg", "one"))+r.history(), "")
		r.stop()
		r.start()
		r.want("a restart", r.workers()+r.history(), "one")
		r.restore(func(*api.FunctionRevision) {})
		r.want("a restore", r.call(0, 0).code+r.history(), "one")
		r.put(code("pkg", "three"))
		time.Sleep(time.Minute)
		r.want("kubectl", r.history()+", "+r.workers(), "release three, three")
		r.delete(api.KindFunction, "fn")
		r.want("a deletion", r.workers(), "")
	})
}

func TestWorkersOutlastTheExecutorStayPausedAndBackOff(t *testing.T) {
	withProcesses(t, func(r *rig, spec api.FunctionSpec) {
		time.Sleep(5 * time.Minute)
		before := r.instances()
		r.stop()
		r.start()
		r.want("adopted", r.workers()+fmt.Sprint(len(before), r.instances()), "one"+fmt.Sprint(1, before))
		paused := function("fn", "pkg", spec)
		api.SetPause(paused, api.PausedByRestore)
		r.want("paused", r.write(paused)+r.workers(), "")
		r.want("resumed", r.write(function("fn", "pkg", spec))+r.workers(), "one")

		spec.Workers = map[string]string{"jobs": "crash"}
		r.want("a crash", r.command(together, function("fn", "pkg", spec)), "")
		r.history()
		time.Sleep(100 * time.Second)
		if starts := strings.Count(r.history(), "crash"); starts < 10 || starts > 20 {
			r.t.Errorf("it was started %d times in 100 s", starts)
		}
		r.want("the condition", r.ready().Reason+" "+r.call(0, 0).code, "CrashLoop one")
	})
}

func TestACommandThatHoldsTheDataNeverLeavesTheAppDown(t *testing.T) {
	withProcesses(t, func(r *rig, spec api.FunctionSpec) {
		wait := r.run(api.Task{Command: "10s"})
		r.want("a short one", r.command(together, code("pkg", "two"))+wait(), "0 <nil>")
		wait = r.run(api.Task{Command: "10m"})
		if !spec.KeepsData() {
			r.want("without data", r.command(together, code("pkg", "three"))+wait(), "0 <nil>")
			return
		}
		outcome := make(chan string)
		go func() { outcome <- r.command(together, code("pkg", "three")) }()
		time.Sleep(10 * time.Second)
		r.want("meanwhile", r.call(0, 0).code+" "+r.workers(), "two two")
		r.want("a long one", <-outcome, "DataInUse")
		const ended = "0 the command was ended, as a new version needs the function's data"
		r.want("forced", r.command(api.Rollout{Force: true}, code("pkg", "three"))+wait(), ended)
		wait = r.run(api.Task{Command: "10m", Timer: "nightly"})
		r.want("a timer's", r.command(together, code("pkg", "four"))+wait(), ended)

		r.history()
		go func() { outcome <- r.command(together, code("pkg", "five")) }()
		time.Sleep(time.Second)
		wait = r.run(api.Task{Command: "1s"})
		r.want("during a release", wait()+<-outcome+", "+r.history(), "0 <nil>, release five, run five")
	})
}

// The rig itself notices two versions with the data, two instances, and a stop of one that is busy.
func TestARestoredAppWithAReleaseCommandIsTriedButNotReleasedAgain(t *testing.T) {
	for value, want := range map[string]string{"old": "", "broken": "StartFailed"} {
		onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
			spec.Kind, spec.Release, spec.Secrets = api.App, "2s", []api.Reference{{Name: "key"}}
			r.want("the first", r.command(api.Rollout{}, secret("old"), function("fn", "pkg", spec)), "")
			r.want("its tasks", r.history(), "release one")
			r.restore(func(*api.FunctionRevision) { r.put(secret(value)) })
			failures, err := r.executor.Await(r.t.Context(), []api.Reference{{Namespace: "default", Name: "fn"}}, nil)
			if err != nil {
				r.t.Fatal(err)
			}
			r.want("the restore", reasonsOf(failures), want)
			r.want("its tasks", r.history(), "")
			r.write(secret("new"))
			r.restartIdle()
			r.want("with a good secret", r.call(0, 0).code+r.history(), "one")
		})
	}
}

func TestNoReleaseOfAnAppWithDataFailsACall(t *testing.T) {
	for seed := range uint64(6) {
		synctest.Test(t, func(t *testing.T) {
			r, random := newRig(t, 2), rand.New(rand.NewPCG(seed, 0))
			spec := withData(api.FunctionSpec{}, api.KeepWrites)
			r.want("the first", r.command(api.Rollout{}, code("pkg", "v"), secret("v"), function("fn", "pkg", spec)), "")
			ctx, stop := context.WithCancel(t.Context())
			var callers sync.WaitGroup
			for router := range r.routers {
				callers.Go(func() {
					for ctx.Err() == nil {
						if got := r.call(router, 700*time.Millisecond).code; got != "crashing" && !strings.HasPrefix(got, "v") {
							t.Errorf("seed %d: a call got %q", seed, got)
						}
					}
				})
			}
			want := "v"
			for step := range 12 {
				want = r.changeAtRandom(random, fmt.Sprint("v", step), want)
				r.want(fmt.Sprintf("seed %d, step %d", seed, step), r.call(0, 0).code+" "+r.workers(), want+" "+want)
			}
			stop()
			callers.Wait()
		})
	}
}

// changeAtRandom returns the code that must then serve.
func (r *rig) changeAtRandom(random *rand.Rand, good, serving string) string {
	pause := time.Duration(random.IntN(4000)) * time.Millisecond
	switch random.IntN(6) {
	case 0:
		bad := []string{"broken", "unhealthy", "unmigratable", "crashing"}[random.IntN(4)]
		if r.command(together, code("pkg", bad)) == "" {
			r.t.Errorf("%s has passed", bad)
		}
		return serving
	case 1:
		r.write(secret(good))
		return serving
	case 2: // Another command supersedes it, in any phase.
		var earlier sync.WaitGroup
		defer earlier.Wait()
		earlier.Go(func() { r.command(together, code("pkg", "hang")) })
		time.Sleep(pause + time.Millisecond)
	case 3: // The executor is restarted, in any phase.
		r.put(code("pkg", good))
		time.Sleep(pause)
		r.stop()
		r.start()
	case 4:
		defer r.run(api.Task{Command: pause.String()})()
	}
	r.want(good, r.command(api.Rollout{Together: true, Quick: random.IntN(4) == 0}, code("pkg", good)), "")
	return good
}
