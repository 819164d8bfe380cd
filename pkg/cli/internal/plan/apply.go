package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// parallelWrites is enough to share the wait for the routers among many writes.
const parallelWrites = 16

// Rehearse has the controller check each write without storing it, and returns all that it refuses.
func (p *Plan) Rehearse(ctx context.Context) error {
	quiet := *p.client
	quiet.Warn = nil // It would warn of all that the steps before are about to make.
	var mu sync.Mutex
	var problems specdir.Problems
	err := each(p.filter(func(step *Step) bool { return step.Action != Delete }), func(step *Step) error {
		err := step.put(ctx, &quiet, api.DryRun)
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err) {
			mu.Lock()
			defer mu.Unlock()
			problems = append(problems, step.source.Explain(err)...)
			return nil
		}
		return err
	})
	return errors.Join(err, problems.Err())
}

// Apply carries out the steps; archives must have been uploaded. If try is not nil, it is called
// once the environments exist and before any code is published, and can call the rest off.
// Every state on the way serves, and a plan made from it completes the work.
func (p *Plan) Apply(ctx context.Context, try func() error) error {
	run := func(keep func(*Step) bool) func() error {
		return func() error { return p.run(ctx, p.filter(keep)) }
	}
	writes := func(step *Step, kinds ...api.Kind) bool {
		return step.Action != Delete && slices.Contains(kinds, step.Key.Kind)
	}
	held := p.packagesToHold()
	phases := []func() error{
		run(func(step *Step) bool { return writes(step, api.KindEnvironment) }),
		try,
		run(func(step *Step) bool { return writes(step, api.KindPackage) && !slices.Contains(held, step) }),
		func() error { return each(held, func(step *Step) error { return step.hold(ctx, p.client) }) },
		run(func(step *Step) bool { return writes(step, api.KindFunction) }),
		run(func(*Step) bool { return true }),
	}
	for _, phase := range phases {
		if phase == nil {
			continue
		}
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) filter(keep func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step *Step) bool { return step.Done || !keep(step) })
}

// run keeps the order of the kinds, and writes the objects of each at once.
func (p *Plan) run(ctx context.Context, steps []*Step) error {
	for len(steps) > 0 {
		count := slices.IndexFunc(steps, func(step *Step) bool {
			return step.Key.Kind != steps[0].Key.Kind || (step.Action == Delete) != (steps[0].Action == Delete)
		})
		if count < 0 {
			count = len(steps)
		}
		if err := each(steps[:count], func(step *Step) error { return step.carryOut(ctx, p.client) }); err != nil {
			return err
		}
		steps = steps[count:]
	}
	return nil
}

// each starts no more steps once one has failed, and lets those finish that have started.
func each(steps []*Step, do func(*Step) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelWrites)
	for _, step := range steps {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			if err := do(step); err != nil {
				return fmt.Errorf("cannot %s %s: %w", step.Action, step.Key, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *Step) carryOut(ctx context.Context, client *api.Client) (err error) {
	switch {
	case s.Action == Delete:
		if err = client.Objects(s.Key.Kind).Delete(ctx, s.Key.Namespace, s.Key.Name); apierrors.IsNotFound(err) {
			err = nil
		}
	case s.Action == Update && s.Key.Kind == api.KindPackage:
		err = s.updatePackage(ctx, client)
	default:
		err = s.put(ctx, client)
	}
	s.Done = err == nil
	return err
}

func (s *Step) put(ctx context.Context, client *api.Client, options ...api.WriteOption) error {
	write := client.Objects(s.Key.Kind).Update
	if s.Action == Create {
		write = client.Objects(s.Key.Kind).Create
	}
	_, err := write(ctx, s.Object, append(options, s.options...)...)
	return err
}
