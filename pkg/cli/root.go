package cli

import (
	"github.com/spf13/cobra"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/cli/internal/cmd/archive"
	"fission.local/fission/pkg/cli/internal/cmd/call"
	"fission.local/fission/pkg/cli/internal/cmd/cluster"
	"fission.local/fission/pkg/cli/internal/cmd/data"
	"fission.local/fission/pkg/cli/internal/cmd/deploy"
	"fission.local/fission/pkg/cli/internal/cmd/dev"
	"fission.local/fission/pkg/cli/internal/cmd/doctor"
	"fission.local/fission/pkg/cli/internal/cmd/dump"
	"fission.local/fission/pkg/cli/internal/cmd/env"
	"fission.local/fission/pkg/cli/internal/cmd/fn"
	"fission.local/fission/pkg/cli/internal/cmd/logs"
	scaffold "fission.local/fission/pkg/cli/internal/cmd/new"
	"fission.local/fission/pkg/cli/internal/cmd/pkg"
	"fission.local/fission/pkg/cli/internal/cmd/pods"
	"fission.local/fission/pkg/cli/internal/cmd/route"
	oneoff "fission.local/fission/pkg/cli/internal/cmd/run"
	"fission.local/fission/pkg/cli/internal/cmd/secret"
	"fission.local/fission/pkg/cli/internal/cmd/spec"
	"fission.local/fission/pkg/cli/internal/cmd/stage"
	"fission.local/fission/pkg/cli/internal/cmd/support"
	"fission.local/fission/pkg/cli/internal/cmd/trigger"
	"fission.local/fission/pkg/cli/internal/cmd/ui"
	"fission.local/fission/pkg/cli/internal/cmd/user"
	"fission.local/fission/pkg/cli/internal/cmd/workflow"
	"fission.local/fission/pkg/cli/internal/cmdutil"
)

func newRoot(f *cmdutil.Factory) *cobra.Command {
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
	cmdutil.AddSection(root, "Cluster",
		cluster.Up(f),
		cluster.Down(f),
		cluster.Status(f),
		doctor.Command(f),
		cluster.Install(f),
		cluster.Uninstall(f),
	)
	cmdutil.AddSection(root, "Functions",
		deploy.Command(f),
		deploy.Rollback(f),
		oneoff.Command(f),
		fn.Command(f, dev.RunLocal(f)),
		workflow.Command(f),
		env.Command(f),
		pkg.Command(f),
		secret.Secret(f),
		secret.ConfigMap(f),
		archive.Command(f),
		data.Command(f),
	)
	cmdutil.AddSection(root, "Triggers",
		route.Command(f),
		route.Token(f),
		trigger.Timer(f),
		trigger.Queue(f),
		trigger.Topic(f),
		call.Command(f),
		trigger.Watch(f),
		trigger.Canary(f),
	)
	cmdutil.AddSection(root, "Develop and watch",
		scaffold.Command(f),
		dev.Command(f),
		spec.Command(f),
		stage.Command(f),
		stage.Promote(f),
		ui.Command(f),
		pods.Command(f),
		logs.Logs(f),
		logs.Inspect(f),
		logs.Top(f),
	)
	cmdutil.AddSection(root, "Share with a team",
		user.Command(f),
		user.Login(f),
		user.Logout(f),
		user.History(f),
	)
	cmdutil.AddSection(root, "Move and back up",
		dump.Dump(f),
		dump.Restore(f),
		trigger.Resume(f),
		dump.TPR2CRD(f),
		dump.Upgrade(f),
	)
	root.AddCommand(
		cluster.Version(f),
		support.Command(f, doctor.Diagnose),
		cmdutil.Refused("tenant", "every namespace can hold functions without one; choose it with --namespace"),
	)
	return f.Finish(root)
}
