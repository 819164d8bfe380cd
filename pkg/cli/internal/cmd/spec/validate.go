package spec

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// wording is what Fission's output calls a kind, which scripts search for.
type wording struct {
	kind             api.Kind
	counted, changed string
}

func wordings() []wording {
	return []wording{
		{api.KindFunction, "Functions", "function"},
		{api.KindEnvironment, "Environments", "environment"},
		{api.KindPackage, "Packages", "package"},
		{api.KindHTTPTrigger, "Http Triggers", "HTTPTrigger"},
		{api.KindMessageQueueTrigger, "MessageQueue Triggers", "MessageQueueTrigger"},
		{api.KindTimeTrigger, "Time Triggers", "TimeTrigger"},
		{api.KindKubernetesWatchTrigger, "Kube Watchers", "KubernetesWatchTrigger"},
		{api.KindCanaryConfig, "Canary Configs", "CanaryConfig"},
		{api.KindWorkflow, "Workflows", "workflow"},
	}
}

func validateCommand(f *cmdutil.Factory) *cobra.Command {
	p := newPlanner(f)
	p.review = true
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check the specs, and change nothing",
		Long: "Check the specs and the files that they name. " +
			"If a cluster is running, also check that it would accept them.",
		Example: "fission spec validate",
		RunE:    func(cmd *cobra.Command, _ []string) error { return p.validate(cmd.Context()) },
	}
	p.addFlags(cmd)
	return cmd
}

func (p *planner) validate(ctx context.Context) error {
	directory, err := p.load(ctx)
	defer directory.Close() //nolint:staticcheck // A directory comes with an error too, for its warnings.
	p.warn(directory.Warnings)
	if err != nil {
		return err
	}
	if _, err := p.Client(ctx); err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		p.IO.Notef("Only the files were checked, and not whether a cluster can run them: %s", reason)
		p.warn(queueWarnings(directory))
	} else if err := p.validateOnCluster(ctx, directory); err != nil {
		return err
	}
	p.printValid(directory)
	return ctx.Err()
}

// queueWarnings tells of the queue triggers that no cluster would run. Only a server knows its default brokers.
func queueWarnings(directory *specdir.Directory) (warnings specdir.Problems) {
	for _, document := range directory.Documents {
		if trigger, ok := document.Object.(*api.MessageQueueTrigger); ok {
			if _, _, err := (brokers.Defaults{KafkaBrokers: "unknown"}).For(&trigger.Spec); err != nil {
				warnings = append(warnings, document.Problem("", "%v", err))
			}
		}
	}
	return warnings
}

func (p *planner) validateOnCluster(ctx context.Context, directory *specdir.Directory) error {
	steps, err := p.plan(ctx, directory)
	if err != nil {
		return err
	}
	missing, err := steps.MissingData(ctx)
	if err == nil {
		p.warn(missing)
	}
	return err
}

func (p *planner) printValid(directory *specdir.Directory) {
	counts := map[api.Kind]int{}
	for _, document := range directory.Documents {
		counts[api.KindOf(document.Object)]++
	}
	p.IO.Linef("DeployUID: %s\nResources:", directory.Deployment.UID)
	for _, words := range wordings() {
		if words.kind != api.KindCanaryConfig && words.kind != api.KindWorkflow || counts[words.kind] > 0 {
			p.IO.Linef(" * %d %s", counts[words.kind], words.counted)
		}
	}
	p.IO.Linef(" * %d ArchiveUploadSpec\nValidation Successful", len(directory.Uploads))
}
