package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// retainState comes before the deletion of a stage that is no preview, whose keys stay as its data does.
func retainState(ctx context.Context, client *api.Client, deletions []*plan.Step) error {
	var marks []*plan.Step
	for _, step := range deletions {
		if fn, ok := step.Object.(*api.Function); ok && fn.Spec.State != nil {
			fn.ResourceVersion = "" // Its status may have changed since it was read.
			metav1.SetMetaDataAnnotation(&fn.ObjectMeta, api.RetainStateAnnotation, "true")
			marks = append(marks, plan.Updating(fn, ""))
		}
	}
	return plan.Submit(ctx, client, marks)
}

// deleteState says what the deletion of a preview's functions has purged, and purges the keyspaces that those
// retained. With all set, nothing else is left in the namespace, and those of earlier functions go too.
func (p *project) deleteState(
	ctx context.Context, client *api.Client, before []api.Keyspace, steps []*plan.Step, all bool,
) error {
	deleted := func(name string) bool {
		return slices.ContainsFunc(steps, func(step *plan.Step) bool {
			return step.Key().Kind == api.KindFunction && step.Key().Name == name
		})
	}
	stays := func(name string) bool { return !deleted(name) }
	var failures error
	for _, keyspace := range before {
		if slices.ContainsFunc(keyspace.Functions, stays) || len(keyspace.Functions) == 0 && !all && stays(keyspace.Name) {
			continue
		}
		if _, err := client.PurgeKeyspace(ctx, keyspace.Reference()); err != nil && !apierrors.IsNotFound(err) {
			failures = errors.Join(failures, fmt.Errorf("%w\nSee what is left with: fission fn state keyspaces -n %s",
				err, keyspace.Namespace))
			continue
		}
		p.IO.Linef("Deleted keyspace %s/%s, with %s", keyspace.Namespace, keyspace.Name, view.Plural(keyspace.Keys, "key"))
	}
	return failures
}
