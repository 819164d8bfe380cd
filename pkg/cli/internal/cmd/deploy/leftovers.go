package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// madeBy goes by the name as well as the uid, which all apps share, and which a copied project may have kept.
func madeBy(directory *specdir.Directory, obj api.Object) bool {
	return specdir.DeploymentOf(obj) == directory.Deployment && directory.Stage.Has(obj)
}

// removeLeftovers deletes what earlier deploys made and the specs no longer state, if nothing is lost or opened
// by that, and names the rest. It follows a deploy that has succeeded, and so only warns.
func (o *options) removeLeftovers(ctx context.Context, directory *specdir.Directory) {
	if directory.Path == "" {
		return
	}
	if err := o.tryRemovingLeftovers(ctx, directory); err != nil {
		o.IO.Warnf("whatever the specs no longer state stays: %v", err)
	}
}

func (o *options) tryRemovingLeftovers(ctx context.Context, directory *specdir.Directory) error {
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	left, err := leftovers(ctx, client, directory)
	if err != nil {
		return err
	}
	var steps []*plan.Step
	for _, obj := range left {
		why, err := reasonToStay(ctx, client, obj)
		if err != nil {
			return err
		}
		if len(directory.Misspelt) > 0 {
			why = "a document's kind is in doubt"
		}
		if why == "" {
			steps = append(steps, plan.Deleting(obj))
		} else {
			o.IO.Warnf("%s is no longer in the specs, but stays, as %s", api.KeyOf(obj).Unquoted(), why)
		}
	}
	if len(steps) < len(left) {
		o.IO.Notef("Remove what stays with: fission spec apply --delete%s", o.scopeFlags(directory))
	}
	if err := plan.Submit(ctx, client, steps); err != nil {
		return err
	}
	for _, step := range steps {
		o.IO.Notef("Removed %s, which is no longer in the specs", step.Key().Unquoted())
	}
	return nil
}

// scopeFlags make a spec command work on the same objects as this one.
func (o *options) scopeFlags(directory *specdir.Directory) (flags string) {
	if directory.Path != specdir.DefaultPath {
		flags = fmt.Sprintf(" --specdir %q", directory.Path)
	}
	if o.stage != "" {
		return flags + " --stage " + o.stage
	}
	return flags + " -n " + directory.Namespace
}

func leftovers(ctx context.Context, client *api.Client, directory *specdir.Directory) ([]api.Object, error) {
	left := map[api.Key]api.Object{}
	for _, namespace := range directory.Namespaces() {
		live, err := plan.List(ctx, client, plan.Everything(namespace))
		if err != nil {
			return nil, err
		}
		maps.Copy(left, live)
	}
	maps.DeleteFunc(left, func(_ api.Key, obj api.Object) bool { return !madeBy(directory, obj) })
	for _, document := range directory.Documents {
		delete(left, api.KeyOf(document.Object))
	}
	return slices.SortedFunc(maps.Values(left), func(a, b api.Object) int {
		return strings.Compare(api.KeyOf(a).Unquoted(), api.KeyOf(b).Unquoted())
	}), nil
}

// reasonToStay is "" for an object that can go.
func reasonToStay(ctx context.Context, client *api.Client, obj api.Object) (string, error) {
	switch obj := obj.(type) {
	case *api.Function:
		return "its revisions and waiting calls would go with it", nil
	case *api.Package, *api.Environment:
		return "a function or a rollback may need it", nil
	case *api.Workflow:
		return "triggers and functions may still start it", nil
	case *api.MessageQueueTrigger:
		return "it may have messages to finish", nil
	case *api.HTTPTrigger:
		if access := obj.Spec.Access; access.NeedsCredential() || access.Inherit || access.RateLimit != "" {
			return "a broader route could serve its paths without its checks", nil
		}
	case *api.TimeTrigger:
		unfinished := []api.CallState{api.CallWaiting, api.CallPaused}
		filter := api.CallFilter{Namespace: obj.Namespace, Timer: obj.Name, States: unfinished}
		if ticks, err := client.ListCalls(ctx, filter, 1); err != nil || len(ticks) > 0 {
			return "one of its ticks has yet to run", err
		}
	}
	return "", nil
}
