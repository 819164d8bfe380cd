package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Wait has each function built and loaded once. It returns a line for each that does not work, and
// warnings for those whose last good version serves and those that the time did not suffice to start.
func Wait(
	ctx context.Context, client *api.Client, functions []snapshot.ID, timeout time.Duration,
) (unready, warnings []string, err error) {
	references := make([]api.Reference, len(functions))
	for i, id := range functions {
		references[i] = api.Reference{Namespace: id.Namespace, Name: id.Name}
	}
	waiting, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	failures, err := client.AwaitRollout(waiting, references)
	if waiting.Err() != nil && ctx.Err() == nil {
		return afterTimeout(ctx, client, functions)
	}
	for _, failure := range failures {
		if failure.Kept {
			warnings = append(warnings, failure.Error())
		} else {
			unready = append(unready, fmt.Sprintf("%s: %s", failure.Function.Key(api.KindFunction),
				failure.Message))
		}
	}
	return unready, warnings, err
}

func afterTimeout(
	ctx context.Context, client *api.Client, functions []snapshot.ID,
) (unready, warnings []string, _ error) {
	stored, err := api.Of[*api.Function](client).List(ctx, "")
	untried := 0
	for _, fn := range stored {
		id, ready := api.KeyOf(fn), meta.FindStatusCondition(fn.Status.Conditions, api.ConditionReady)
		switch {
		case !slices.Contains(functions, id):
		case ready != nil && ready.Status != metav1.ConditionTrue:
			unready = append(unready, fmt.Sprintf("%s: %s", id, ready.Message))
		case fn.Status.Rollout.ServingVersion == "":
			untried++
		}
	}
	if untried > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"functions that had not started by the end of --timeout, so it is not known whether they can: %d", untried))
	}
	return unready, warnings, err
}
