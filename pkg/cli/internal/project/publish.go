package project

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/deploy"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/variables"
	"fission.local/fission/pkg/server/api"
)

const parallelLoads = 4

// LoadError is the failure of code that did not start.
type LoadError struct{ error }

func (e LoadError) Unwrap() error { return e.error }

// Publisher brings a cluster to what a directory states. It first builds and loads the new code out of the way
// of requests, so a project that cannot run changes no function and no route.
type Publisher struct {
	*session.Session
	Options plan.Options
	// Rollout, if set, has the server prove all the functions on these terms. Publish does not wait for that.
	Rollout *api.Rollout
	// Secret, if set, writes a Secret that the functions read, in the same change as their code.
	Secret *plan.Step
	// Loading, if set, is called as the loads begin, and what it returns as they end.
	Loading func() (end func(error))
}

// Publish returns the plan that it carried out. The end of trial calls it off until the writes begin. Those are
// carried through, since one that is cut short could land after the writes of a later call.
func (p Publisher) Publish(ctx, trial context.Context, directory *specdir.Directory) (*plan.Plan, error) {
	client, err := p.Client(trial)
	if err != nil {
		return nil, err
	}
	planned, err := plan.Make(trial, client, directory, p.Options)
	if err != nil {
		return planned, err
	}
	if p.Secret != nil {
		planned.Steps = append(planned.Steps, p.Secret)
	}
	for _, warning := range planned.Warnings {
		p.IO.Warnf("%s", warning)
	}
	// A single write needs no check beforehand, and most saves are one.
	if len(planned.Steps) > 1 {
		if err := planned.Check(trial); err != nil {
			return planned, err
		}
	}
	if err := planned.Upload(trial, p.IO, func(*specdir.Upload, bool) {}); err != nil {
		return planned, err
	}
	return planned, planned.Apply(ctx, func() error {
		if p.Rollout != nil {
			planned.RollTogether(*p.Rollout)
		}
		return p.try(trial, client, planned)
	})
}

// Affected returns the functions that a plan loads anew, if only for their code or environment.
func Affected(planned *plan.Plan) []*api.Function {
	written := map[specdir.Key]bool{}
	for _, step := range planned.Steps {
		written[step.Key()] = true
	}
	return slices.DeleteFunc(specdir.Objects[*api.Function](planned.Directory), func(function *api.Function) bool {
		return !written[specdir.KeyOf(function)] &&
			!slices.ContainsFunc(specdir.Links(function), func(link specdir.Link) bool { return written[link.To] })
	})
}

func (p Publisher) try(ctx context.Context, client *api.Client, planned *plan.Plan) error {
	for _, step := range planned.Steps {
		if stated, ok := step.Object.(*api.Package); ok && step.NewCode() && stated.Status.BuildStatus == api.BuildPending {
			if err := p.build(ctx, client, planned.Directory.Deployment, stated); err != nil {
				return err
			}
		}
	}
	if planned.Rollout.Force {
		return nil
	}
	defer p.IO.Busy("Starting")()
	end := func(error) {}
	if p.Loading != nil {
		end = p.Loading()
	}
	err := p.load(ctx, client, planned)
	if end(err); err != nil {
		return LoadError{err}
	}
	return nil
}

func (p Publisher) load(ctx context.Context, client *api.Client, planned *plan.Plan) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLoads)
	functions := Affected(planned)
	for _, function := range functions {
		code, ok := planned.Outcome(plan.PackageOf(function)).(*api.Package)
		if !ok || !code.Deployable() {
			continue // It runs an image, or its build was under way before.
		}
		if p.Secret != nil {
			function = variables.Inline(function, p.Secret.Object.(*corev1.Secret))
		}
		group.Go(func() error {
			err := client.Try(ctx, api.Trial{Function: function, Code: code.Spec.Deployment, Directory: code.Spec.Directory})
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
func (p Publisher) build(ctx context.Context, client *api.Client, owner specdir.Deployment, stated *api.Package) error {
	packages := api.Of[*api.Package](client)
	// The name is fixed, so that a copy that a killed run has left is found again.
	name := fmt.Sprintf("%.40s-trial-%.4x", stated.Name, sha256.Sum256([]byte(stated.Name)))
	scratch := &api.Package{
		ObjectMeta: metav1.ObjectMeta{Namespace: stated.Namespace, Name: name}, Spec: stated.Spec, Status: stated.Status,
	}
	owner.Mark(scratch)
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
		err = deploy.FollowBuild(ctx, p.Session, scratch)
	}
	if errors.Is(err, deploy.ErrBuildFailed) {
		return fmt.Errorf("the build of package %q failed, as shown above", stated.Name)
	}
	if err == nil {
		scratch, err = packages.Get(ctx, stated.Namespace, name)
	}
	if err == nil && (scratch.Spec.Source.SHA256() != stated.Spec.Source.SHA256() || !scratch.Deployable()) {
		err = fmt.Errorf("another command is deploying package %q; try again once it has ended", stated.Name)
	}
	if err == nil {
		stated.Spec.Deployment, stated.Status = scratch.Spec.Deployment, scratch.Status
	}
	return err
}
