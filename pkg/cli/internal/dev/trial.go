package dev

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/deploy"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

const parallelLoads = 4

// trial builds and loads what a plan is about to publish, out of the way of requests.
type trial struct {
	*session
	client  *api.Client
	planned *plan.Plan
}

func (t trial) run(ctx context.Context) error {
	for _, step := range t.planned.Steps {
		if stated, ok := step.Object.(*api.Package); ok && step.NewCode() && stated.Status.BuildStatus == api.BuildPending {
			if err := t.build(ctx, stated); err != nil {
				return err
			}
		}
	}
	defer t.IO.Busy("Loading")()
	loading := t.beginAttempt()
	err := t.load(ctx)
	loading.end(err)
	return err
}

func (t trial) load(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLoads)
	functions := affected(t.planned)
	for _, function := range functions {
		code, ok := t.planned.Outcome(plan.PackageOf(function)).(*api.Package)
		if !ok || !code.Deployable() {
			continue // It runs an image, or its build was under way before.
		}
		group.Go(func() error {
			err := t.client.TryLoad(ctx, function, code.Spec.Deployment)
			if err != nil && len(functions) > 1 {
				return fmt.Errorf("function %s:\n%w", function.Name, err)
			}
			return err
		})
	}
	return group.Wait()
}

// build fills a package with the result of building a copy of it. Were the package itself
// built, its result would be served at once, whether it loads or not.
func (t trial) build(ctx context.Context, stated *api.Package) error {
	packages := api.Of[*api.Package](t.client)
	// The name is fixed, so that a copy that a killed run has left is found again.
	name := fmt.Sprintf("%.40s-trial-%.4x", stated.Name, sha256.Sum256([]byte(stated.Name)))
	scratch := &api.Package{
		ObjectMeta: metav1.ObjectMeta{Namespace: stated.Namespace, Name: name}, Spec: stated.Spec, Status: stated.Status,
	}
	t.planned.Directory.Deployment.Mark(scratch)
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = packages.Delete(ctx, stated.Namespace, name) // If this fails, the next build takes it over.
	}()
	_, err := packages.Create(ctx, scratch)
	if apierrors.IsAlreadyExists(err) {
		_, err = packages.Update(ctx, scratch)
	}
	if err == nil {
		err = deploy.FollowBuild(ctx, t.Session, scratch)
	}
	if errors.Is(err, deploy.ErrBuildFailed) {
		return fmt.Errorf("the build of package %q failed, as shown above", stated.Name)
	}
	if err == nil {
		scratch, err = packages.Get(ctx, stated.Namespace, name)
	}
	if err == nil {
		stated.Spec.Deployment, stated.Status = scratch.Spec.Deployment, scratch.Status
	}
	return err
}
