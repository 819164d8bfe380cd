package plan

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Step is one write. Its Outcome is what the controller said when it was last submitted.
type Step struct {
	api.Write
	api.Outcome
	// Rollout, on one step of a change, says how the change's functions switch. Submit adds its digests.
	Rollout api.Rollout
	// Done is the line that tells the user of it.
	Done string
	// Live is what the cluster holds, and Changes what an update alters. Only a Plan fills them in.
	Live    api.Object
	Changes []Change

	source specdir.Source
	// built is set for a package that was built before it was stored.
	built bool
}

// Key names the step's object.
func (s *Step) Key() api.Key { return api.KeyOf(s.Object) }

// Submit sends steps to the controller, which checks and stores them as one change, and alone removes what is
// left unused. So a command that fails or is interrupted has nothing to undo.
func Submit(ctx context.Context, client *api.Client, steps []*Step, options ...api.WriteOption) error {
	return submit(ctx, client, steps, rolloutIn(steps), nil, options...)
}

// SubmitAndFollow is Submit with a follow as in api.ChangeSet.
func SubmitAndFollow(ctx context.Context, client *api.Client, steps []*Step, follow func(api.BuildProgress)) error {
	return submit(ctx, client, steps, rolloutIn(steps), follow)
}

// RolloutOf returns the rollout that one of the steps has.
func RolloutOf(steps []*Step) api.Rollout { return *rolloutIn(steps) }

func rolloutIn(steps []*Step) *api.Rollout {
	for _, step := range steps {
		if len(step.Rollout.Functions) > 0 {
			return &step.Rollout
		}
	}
	return &api.Rollout{}
}

func submit(
	ctx context.Context, client *api.Client, steps []*Step, rollout *api.Rollout, follow func(api.BuildProgress),
	options ...api.WriteOption,
) error {
	if len(steps)+len(rollout.Functions) == 0 {
		return nil
	}
	writes := make([]api.Write, len(steps))
	for i, step := range steps {
		writes[i], step.Outcome = step.Write, api.Outcome{}
	}
	result, err := client.Submit(ctx, api.ChangeSet{Writes: writes, Rollout: *rollout, Follow: follow}, options...)
	for i := range min(len(result.Outcomes), len(steps)) {
		steps[i].Outcome = result.Outcomes[i]
	}
	rollout.Digests = result.Digests
	if len(result.Failures) > 0 {
		return Rejected{result.Failures}
	}
	return err
}

// Refused tells an answer about an object from a race, or from a failure that any object would meet.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsForbidden(err)
}

func warn(client *api.Client, steps []*Step) {
	for _, step := range steps {
		for _, warning := range step.Warnings {
			if client.Warn != nil {
				client.Warn(warning)
			}
		}
	}
}
