package pkg

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

func create(f *cmdutil.Factory) *cobra.Command {
	p := &edit.Package{}
	cmd := &cobra.Command{
		Use:     "create [NAME]",
		Short:   "Create a package, and build it if it has source",
		Example: "fission pkg create tools --env node --deploy app\nfission pkg create api --src app",
	}
	cmdutil.OptionallyNamed(cmd, &p.Name)
	addFlags(f, cmd, p)
	destination := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !p.Code.HasFiles() {
			return cmdutil.Usagef("give the code with --code, --deploy, --src or --oci")
		}
		to, err := destination(cmd.Context())
		if err := cmp.Or(p.Code.Check(), err); err != nil {
			return err
		}
		file, _, _ := strings.Cut(append(p.Code.Main().Include, p.Code.Image)[0], "?")
		p.Name = cmp.Or(p.Name, fmt.Sprintf("%.58s-%s", specdir.Label(filepath.Base(file), "package"), rand.String(4)))
		return edit.Deployer{Session: f.Session, To: to}.CreatePackage(cmd.Context(), p)
	}
	return cmd
}

func addFlags(f *cmdutil.Factory, cmd *cobra.Command, p *edit.Package) {
	cmd.Flags().StringVar(&p.Environment, "env", "", "The environment that builds and runs it (default: by its language)")
	f.CompleteFlag(cmd, "env", api.KindEnvironment)
	cmdflags.CodeFlags(cmd.Flags(), &p.Code)
}

func update(f *cmdutil.Factory) *cobra.Command {
	p := &edit.Package{}
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change a package, and with it the functions that use it",
		Example: "fission pkg update tools --deploy app",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !p.Code.Given() && p.Environment == "" {
				return cmdutil.Usagef("say what to change: --code, --deploy, --src, --oci, --buildcmd or --env")
			}
			d, err := edit.InCluster(cmd.Context(), f.Session)
			if err := cmp.Or(p.Code.Check(), err); err != nil {
				return err
			}
			return d.UpdatePackage(cmd.Context(), p)
		},
	}
	f.Existing(cmd, api.KindPackage, &p.Name)
	addFlags(f, cmd, p)
	cmd.Flags().BoolVarP(&p.Force, "force", "f", false, "Change it although several functions use it")
	return cmd
}

func rebuild(f *cmdutil.Factory) *cobra.Command {
	var name string
	var code edit.Code
	cmd := &cobra.Command{
		Use:     "rebuild NAME",
		Short:   "Build a package's source again",
		Example: "fission pkg rebuild api",
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := edit.InCluster(cmd.Context(), f.Session)
			if err != nil {
				return err
			}
			return d.Rebuild(cmd.Context(), &edit.Package{Name: name, Code: code}, askForBuild)
		},
	}
	f.Existing(cmd, api.KindPackage, &name)
	cmd.Flags().BoolVar(&code.NoWait, "no-wait", false, "Do not wait for the build")
	return cmd
}

func askForBuild(p *api.Package) error {
	if p.Spec.Source.Empty() {
		return fmt.Errorf("package %q has no source to build\nGive it some with: fission pkg update %[1]s --src FOLDER",
			p.Name)
	}
	if !p.Status.BuildStatus.InProgress() {
		p.Status.BuildStatus, p.Status.BuildLog = api.BuildPending, ""
	}
	return nil
}
