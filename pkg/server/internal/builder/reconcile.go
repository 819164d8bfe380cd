package builder

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func (b *Builder) reconcile(ctx context.Context, key api.Key) error {
	// A job is forgotten only once the cache has its last write, so look for it first.
	b.mu.Lock()
	running := b.running[key]
	b.mu.Unlock()
	pkg := store.Get[*api.Package](b.config.Cache, key.Namespace, key.Name)
	if running != nil {
		if pkg == nil || !running.isCurrent(pkg, b.environmentOf(pkg)) {
			running.cancel()
		}
		return nil
	}
	if pkg == nil {
		delete(b.hasWork, key)
		return nil
	}
	err := b.advance(ctx, pkg)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The change that came first will queue the package again.
	}
	return err
}

func (b *Builder) environmentOf(pkg *api.Package) *api.Environment {
	return store.Get[*api.Environment](b.config.Cache, pkg.Spec.Environment.Namespace, pkg.Spec.Environment.Name)
}

// advance takes the next step for a package that is not being built.
func (b *Builder) advance(ctx context.Context, pkg *api.Package) error {
	environment := b.environmentOf(pkg)
	now := inputsOf(pkg, environment)
	need := needOf(pkg, now)
	if need == needsNothing {
		return nil
	}
	pkg = pkg.DeepCopy()
	if need == needsRecord {
		pkg.Status.BuildInputs = now.String()
		_, err := b.config.Store.Update(ctx, pkg)
		return err
	}
	if err := buildable(pkg); err != nil {
		pkg.Status.BuildInputs = now.String()
		return b.write(ctx, pkg, api.BuildFailed, failure(err))
	}
	if environment == nil {
		return b.write(ctx, pkg, api.BuildPending,
			fmt.Sprintf("Waiting for environment %q, which does not exist in namespace %q yet.\n",
				pkg.Spec.Environment.Name, pkg.Spec.Environment.Namespace))
	}
	if need == needsArtifact {
		if earlier, found := b.history.find(now); found {
			pkg.Spec.Deployment, pkg.Status.BuildInputs = api.StoredArchive(earlier), now.String()
			return b.write(ctx, pkg, api.BuildSucceeded, reusedNotice)
		}
	}
	return b.start(ctx, driver.Build{Package: pkg, Environment: environment, Fresh: need == needsRebuild}, now)
}

func buildable(pkg *api.Package) error {
	if pkg.Spec.Source.Empty() {
		return errors.New("the package has no source archive; give it one with --src")
	}
	return api.Validate(pkg)
}

func (b *Builder) start(ctx context.Context, build driver.Build, now inputs) error {
	pkg, key := build.Package, api.KeyOf(build.Package)
	slot := b.takeSlot(ctx, build, now)
	if slot == nil {
		return b.write(ctx, pkg, api.BuildPending, b.waitingNotice())
	}
	delete(b.hasWork, key)
	pkg.Status.BuildInputs = now.String()
	if err := b.write(ctx, pkg, api.BuildRunning, ""); err != nil {
		b.freeSlot(slot)
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	started := &job{Build: build, builder: b, inputs: now, cancel: cancel}
	b.mu.Lock()
	b.running[key] = started
	b.mu.Unlock()
	b.builds.Go(func() {
		defer cancel()
		err := started.run(ctx)
		b.freeSlot(slot)
		b.mu.Lock()
		delete(b.running, key)
		b.mu.Unlock()
		if err != nil {
			b.queue.AddAfter(key, storeOutagePause)
		} else {
			b.queue.Add(key)
		}
	})
	return nil
}

// write stores pkg at a stage of its build, and returns once the cache shows it.
func (b *Builder) write(ctx context.Context, pkg *api.Package, status api.BuildStatus, log string) error {
	if pkg.Status.BuildStatus != status {
		pkg.Status.LastUpdateTimestamp = metav1.Now()
	}
	pkg.Status.BuildStatus, pkg.Status.BuildLog = status, log
	written, err := b.config.Store.Update(ctx, pkg)
	if err != nil {
		return err
	}
	return b.config.Cache.Await(ctx, store.Wrote(written))
}

const reusedNotice = "The same source was built before, so that build is used.\n"

func (b *Builder) waitingNotice() string {
	return fmt.Sprintf("Waiting for other builds: the limit is %d at once (--max-builds).\n", b.config.Limits.Builds)
}

// failure is the last line of a failed build's log.
func failure(cause error) string { return fmt.Sprintf("The build failed: %v\n", cause) }
