package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/dump/snapshot"
	"fission.local/fission/pkg/server/api"
)

// refused tells an answer about one object from a failure that would meet every other too.
func refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsForbidden(err)
}

// rehearse leaves out what the installation would refuse, once it has the dump's environments.
func (p *Plan) rehearse(ctx context.Context) error {
	// The backend has no say in a revision.
	steps := p.where(func(step *Step) bool { return step.writes() && step.Kind != api.KindFunctionRevision })
	assumed := map[snapshot.ID]api.WriteOption{}
	for _, step := range p.ofKind(api.KindEnvironment, func(step *Step) bool { return step.writes() || step.Result == Conflict }) {
		assumed[step.ID] = api.Assuming(&step.entry.Object.(*api.Environment).Spec)
	}
	return inParallel(ctx, steps, func(ctx context.Context, step *Step) error {
		options := []api.WriteOption{api.DryRun}
		for _, id := range snapshot.Needs(step.entry.Object) {
			if environment, ok := assumed[id]; ok {
				options = append(options, environment)
			}
		}
		return p.write(ctx, step, options...)
	})
}

// Apply carries the plan out. Nothing is undone if it fails: a new plan finds what is left to do.
func (p *Plan) Apply(ctx context.Context, progress snapshot.Progress) error {
	if err := p.upload(ctx, progress); err != nil {
		return err
	}
	// Revisions go before packages, since replacing a package records one under the next number.
	kinds := slices.DeleteFunc(api.Kinds(), func(kind api.Kind) bool { return kind == api.KindFunctionRevision })
	kinds = slices.Insert(kinds, slices.Index(kinds, api.KindPackage), api.KindFunctionRevision)
	total := len(p.where((*Step).writes))
	var done atomic.Int64
	for _, kind := range kinds {
		err := inParallel(ctx, p.ofKind(kind, (*Step).writes), func(ctx context.Context, step *Step) error {
			progress("object %d of %d", done.Add(1), total)
			return p.commit(ctx, step)
		})
		if err != nil {
			return err
		}
	}
	return p.renewPins(ctx)
}

func (p *Plan) commit(ctx context.Context, step *Step) error {
	if step.exists && step.Kind == api.KindFunctionRevision { // It cannot be updated.
		if err := p.remove(ctx, step.ID); err != nil {
			return err
		}
		step.exists = false
	}
	// Rivals go first, or an interruption would leave an overlap that no later plan looks for.
	for _, rival := range step.rivals {
		if err := p.remove(ctx, rival); err != nil {
			return err
		}
	}
	return p.write(ctx, step)
}

func (p *Plan) remove(ctx context.Context, id snapshot.ID) error {
	if err := p.client.Objects(id.Kind).Delete(ctx, id.Namespace, id.Name); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting %s: %w", id, err)
	}
	return nil
}

func (p *Plan) write(ctx context.Context, step *Step, options ...api.WriteOption) error {
	var warnings []string
	client := *p.client
	client.Warn = func(warning string) { warnings = append(warnings, warning) }
	objects := client.Objects(step.Kind)
	if step.Kind == api.KindHTTPTrigger {
		options = append(options, api.Force) // The plan has checked overlaps as they will be in the end.
	}
	write := objects.Create
	if step.exists {
		write = objects.Update
	}
	_, err := write(ctx, step.entry.Object, options...)
	if apierrors.IsAlreadyExists(err) {
		err = p.checkArrival(ctx, step)
	}
	if len(warnings) > len(step.Warnings) { // Or else the plan has said it all.
		step.Warnings = warnings
	}
	if refused(err) {
		step.set(LeftOut, "%v", err)
		step.Warnings = nil
	} else if err != nil {
		return fmt.Errorf("writing %s: %w", step.ID, err)
	}
	return nil
}

// checkArrival accepts an object that came after the plan was made, if it is the dump's. The
// server completes the writes of an interrupted restore, which may be just now.
func (p *Plan) checkArrival(ctx context.Context, step *Step) error {
	existing, err := p.client.Objects(step.Kind).Get(ctx, step.Namespace, step.Name)
	if err == nil && snapshot.Difference(existing, step.entry.Object) != "" {
		err = errors.New("another of this name was created meanwhile")
	}
	return err
}
