package cli

import (
	"github.com/spf13/cobra"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/cli/internal/app"
	"fission.local/fission/pkg/cli/internal/archive"
	"fission.local/fission/pkg/cli/internal/async"
	"fission.local/fission/pkg/cli/internal/cluster"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/data"
	"fission.local/fission/pkg/cli/internal/dev"
	"fission.local/fission/pkg/cli/internal/doctor"
	"fission.local/fission/pkg/cli/internal/dump"
	"fission.local/fission/pkg/cli/internal/env"
	"fission.local/fission/pkg/cli/internal/fn"
	"fission.local/fission/pkg/cli/internal/observe"
	"fission.local/fission/pkg/cli/internal/pkg"
	"fission.local/fission/pkg/cli/internal/pods"
	"fission.local/fission/pkg/cli/internal/route"
	"fission.local/fission/pkg/cli/internal/scaffold"
	"fission.local/fission/pkg/cli/internal/spec"
	"fission.local/fission/pkg/cli/internal/stage/stagecmd"
	"fission.local/fission/pkg/cli/internal/support"
	"fission.local/fission/pkg/cli/internal/trigger"
	"fission.local/fission/pkg/cli/internal/tui"
)

func newRoot(f *command.Factory) *cobra.Command {
	f.Redirect, f.SpecFiles = spec.Redirect(f), spec.Files(f)
	root := &cobra.Command{
		Use:     "fission",
		Version: version.Info().Version,
		Short:   "Run serverless functions on Kubernetes, or on this machine alone",
		Example: `fission up
fission deploy
fission fn create hello --code hello.js --url /hello
fission fn test hello`,
	}
	command.AddSection(root, "Cluster",
		cluster.Up(f),
		cluster.Down(f),
		cluster.Status(f),
		doctor.Command(f),
		cluster.Install(f),
		cluster.Uninstall(f),
	)
	command.AddSection(root, "Functions",
		app.Command(f),
		app.Rollback(f),
		fn.Command(f, dev.RunLocal(f)),
		env.Command(f),
		pkg.Command(f),
		data.Secret(f),
		data.ConfigMap(f),
		archive.Command(f),
	)
	command.AddSection(root, "Triggers",
		route.Command(f),
		route.Token(f),
		trigger.Timer(f),
		trigger.Queue(f),
		trigger.Topic(f),
		async.Command(f),
		trigger.Watch(f),
		trigger.Canary(f),
	)
	command.AddSection(root, "Develop and watch",
		scaffold.Command(f),
		dev.Command(f),
		spec.Command(f),
		stagecmd.Command(f),
		stagecmd.Promote(f),
		tui.Command(f),
		pods.Command(f),
		observe.Logs(f),
		observe.Inspect(f),
		observe.Top(f),
	)
	command.AddSection(root, "Move and back up",
		dump.Dump(f),
		dump.Restore(f),
		trigger.Resume(f),
		dump.TPR2CRD(f),
		dump.Upgrade(f),
	)
	root.AddCommand(
		cluster.Version(f),
		support.Command(f, doctor.Diagnose),
		command.Refused("tenant", "every namespace can hold functions without one; choose it with --namespace"),
	)
	return f.Finish(root)
}
