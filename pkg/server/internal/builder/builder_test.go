package builder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/process"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

// rig is a builder whose driver takes the source as its orders: "hang", "fail", or anything else to succeed.
type rig struct {
	*testing.T
	config Config
	stop   func()

	mu              sync.Mutex
	started, active int
}

func (r *rig) Build(ctx context.Context, build driver.Build, log, artifact io.Writer) error {
	r.mu.Lock()
	r.started++
	r.active++
	number := r.started
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.active--
	}()
	source := string(build.Package.Spec.Source.Literal)
	fmt.Fprintln(log, "building", source)
	switch source {
	case "hang":
		<-ctx.Done()
		return ctx.Err()
	case "fail":
		return errors.New("it broke")
	}
	_, err := fmt.Fprint(artifact, source, " ", number)
	return err
}

func withRig(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		archives, err := archive.New(archive.Config{Dir: t.TempDir(), MaxBytes: 100})
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{T: t}
		r.config = Config{Archives: archives, Driver: r, Dir: t.TempDir(), Limits: limits.Limits{Builds: 1, BuildSeconds: 60}}
		r.config.Policy = process.Policy{}
		r.config.Store, r.config.Cache = storetest.New(t)
		r.start()
		defer func() { r.stop() }()
		r.settle(r.config.Store.Create(t.Context(), &api.Environment{ObjectMeta: named("env")}))
		test(r)
	})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func (r *rig) start() {
	builder, err := New(r.config)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { builder.Run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	r.settle(nil, err)
}

func (r *rig) settle(_ api.Object, err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	time.Sleep(time.Second)
	synctest.Wait()
}

func (r *rig) create(name, source string, changes ...func(*api.Package)) {
	pkg := &api.Package{ObjectMeta: named(name), Spec: api.PackageSpec{
		Environment: api.Reference{Name: "env"}, Source: api.LiteralArchive([]byte(source)),
	}}
	for _, change := range changes {
		change(pkg)
	}
	r.settle(r.config.Store.Create(r.Context(), pkg))
}

func (r *rig) edit(name string, change func(*api.Package)) {
	pkg := store.Get[*api.Package](r.config.Cache, "default", name).DeepCopy()
	change(pkg)
	r.settle(r.config.Store.Update(r.Context(), pkg))
}

func source(text string) func(*api.Package) {
	return func(pkg *api.Package) { pkg.Spec.Source = api.LiteralArchive([]byte(text)) }
}

func pending(pkg *api.Package) { pkg.Status.BuildStatus = api.BuildPending }

func (r *rig) want(name string, status api.BuildStatus, deployed, logged string) {
	r.Helper()
	pkg := store.Get[*api.Package](r.config.Cache, "default", name)
	path, _ := r.config.Archives.Open(r.Context(), pkg.Spec.Deployment)
	content, _ := os.ReadFile(path)
	if pkg.Status.BuildStatus != status || string(content) != deployed || !strings.Contains(pkg.Status.BuildLog, logged) {
		r.Errorf("%s is %s with %q and the log %q; want %s, %q, %q", name, pkg.Status.BuildStatus, content,
			pkg.Status.BuildLog, status, deployed, logged)
	}
}

func (r *rig) wantBuilds(started, active int) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.started != started || r.active != active {
		r.Errorf("%d builds have started and %d are active; want %d and %d", r.started, r.active, started, active)
	}
}

func TestTheOldDeploymentStaysUntilABuildSucceeds(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create("p", "one")
		r.want("p", api.BuildSucceeded, "one 1", "building one")
		r.edit("p", source("hang"))
		r.want("p", api.BuildRunning, "one 1", "building hang")
		r.edit("p", source("fail"))
		r.want("p", api.BuildFailed, "one 1", "building fail\nThe build failed: it broke\n")
		r.edit("p", source(strings.Repeat("large", 30)))
		r.want("p", api.BuildFailed, "one 1", "larger than the limit of 100")
		r.edit("p", source("two"))
		r.want("p", api.BuildSucceeded, "two 5", "")
		time.Sleep(2 * time.Hour)
		r.wantBuilds(5, 0)
	})
}

func TestInputsAreBuiltOnceUnlessARebuildIsAsked(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create("p", "same")
		r.edit("p", pending)
		r.want("p", api.BuildSucceeded, "same 2", "building")
		r.settle(nil, r.config.Store.Delete(r.Context(), api.KindPackage, "default", "p"))
		r.stop()
		r.start()
		r.create("q", "same")
		r.want("q", api.BuildSucceeded, "same 2", "built before")
		r.create("other-command", "same", func(pkg *api.Package) { pkg.Spec.BuildCommand = "make" })
		r.want("other-command", api.BuildSucceeded, "same 3", "building")

		r.settle(nil, r.config.Archives.Delete(api.LiteralArchive([]byte("same 2")).SHA256()))
		r.create("collected", "same")
		r.want("collected", api.BuildSucceeded, "same 4", "building")
	})
}

func TestBuildsAreBoundedAndSurviveARestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create("slow", "hang")
		r.stop()
		r.wantBuilds(1, 0)
		r.start()
		r.create("next", "next")
		r.wantBuilds(2, 1)
		r.want("next", api.BuildPending, "", "the limit is 1 at once")
		time.Sleep(time.Minute)
		r.want("slow", api.BuildFailed, "", "limit of 60 seconds")
		r.want("next", api.BuildSucceeded, "next 3", "")

		r.edit("slow", pending)
		r.edit("slow", pending)
		r.wantBuilds(5, 1)
		r.settle(nil, r.config.Store.Delete(r.Context(), api.KindPackage, "default", "slow"))
		r.wantBuilds(5, 0)
	})
}

func TestAPackageWaitsForItsEnvironment(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create("p", "one", func(pkg *api.Package) { pkg.Spec.Environment.Name = "late" })
		r.want("p", api.BuildPending, "", `Waiting for environment "late"`)
		r.settle(r.config.Store.Create(r.Context(), &api.Environment{ObjectMeta: named("late")}))
		r.want("p", api.BuildSucceeded, "one 1", "")
	})
}

func TestAPackageBuiltElsewhereIsLeftUntilItIsEdited(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create("p", "one", func(pkg *api.Package) {
			pkg.Spec.Deployment, pkg.Status.BuildStatus = api.LiteralArchive([]byte("restored")), api.BuildSucceeded
		})
		r.want("p", api.BuildSucceeded, "restored", "")
		r.edit("p", source("two"))
		r.want("p", api.BuildSucceeded, "two 1", "")
	})
}

func TestFlaskIsInstalledOnceForAnEnvironment(t *testing.T) {
	withRig(t, func(r *rig) {
		load := driver.Load{Environment: &api.Environment{ObjectMeta: named("env")}}
		for range 2 {
			var callers sync.WaitGroup
			for range 5 {
				callers.Go(func() {
					path, err := r.config.Archives.Open(r.Context(), runtimes.Get(api.Python).Libraries[0].Archive(load.Environment))
					if content, _ := os.ReadFile(path); !strings.HasPrefix(string(content), "flask") {
						r.Errorf("got %q, %v", content, err)
					}
				})
			}
			callers.Wait()
			r.stop()
			r.start()
		}
		r.wantBuilds(1, 0)
	})
}

func TestTheLogOnlyGrowsAndStaysBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log buildLog
		shown := ""
		show := func(text string) {
			if !strings.HasPrefix(text, shown) || !utf8.ValidString(text) || len(text) > 3*(logHeadBytes+logTailBytes) {
				t.Fatalf("a log of %d bytes does not continue one of %d, or is invalid", len(text), len(shown))
			}
			shown = text
		}
		for range rapid.IntRange(0, 6).Draw(t, "writes") {
			piece := rapid.SampledFrom([]string{"line\n", "é", "\xc3", "\xa9\n", "\xffx"}).Draw(t, "piece")
			_, _ = io.WriteString(&log, strings.Repeat(piece, rapid.SampledFrom([]int{1, 9000, 60000}).Draw(t, "times")))
			show(log.soFar())
		}
		_, _ = io.WriteString(&log, "the cause")
		show(log.finish("failed\n"))
		if !strings.HasSuffix(shown, "the cause\nfailed\n") {
			t.Fatal("the end is lost")
		}
	})
}
