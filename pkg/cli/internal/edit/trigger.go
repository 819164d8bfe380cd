package edit

import (
	"context"
	"fmt"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// CreateTrigger writes a new trigger or canary. One without a name is called after its function.
// Done is the line to print, with %s for the name.
func (d Deployer) CreateTrigger(ctx context.Context, obj api.Object, done string) error {
	named := obj.GetName() != ""
	return plan.Retry(func() error {
		if !named {
			name, err := d.freeName(ctx, api.KindOf(obj), triggerName(obj))
			if err != nil {
				return err
			}
			obj.SetName(name)
		}
		return d.To.Write(ctx, plan.Creating(obj, fmt.Sprintf(done, obj.GetName())))
	})
}

func triggerName(obj api.Object) string {
	var function string
	if canary, ok := obj.(*api.CanaryConfig); ok {
		function = canary.Spec.NewFunction
	} else if targets := api.FunctionReferenceOf(obj).Targets(); len(targets) > 0 {
		function = api.TargetKey("", targets[0].Function).Name
	}
	suffix := map[api.Kind]string{
		api.KindHTTPTrigger: "url", api.KindTimeTrigger: "timer", api.KindMessageQueueTrigger: "queue",
		api.KindKubernetesWatchTrigger: "watch", api.KindCanaryConfig: "canary",
	}[api.KindOf(obj)]
	return specdir.Label(fmt.Sprintf("%.50s-%s", function, suffix), suffix)
}
