// Package spec holds the commands that work on spec directories, and --spec and --dry.
package spec

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/specdir"
)

// Command is "fission spec".
func Command(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("spec specs", "Keep a deployment in YAML files, and make the cluster match them",
		initCommand(f), validateCommand(f), diffCommand(f), applyCommand(f), listCommand(f), destroyCommand(f))
}

// location is the directory that a command works on.
type location struct {
	*cmdutil.Factory
	where specdir.Options
}

func (l *location) addPathFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.where.Path, "specdir", specdir.DefaultPath, "The spec `directory`")
	_ = cmd.MarkFlagDirname("specdir") // The flag exists.
}

func (l *location) addFlags(cmd *cobra.Command) {
	l.addPathFlag(cmd)
	cmdutil.StageFlag(cmd, &l.where.Stage)
	cmd.Flags().StringVar(&l.where.IgnoreFile, "specignore", specdir.DefaultIgnoreFile,
		"The `file` in it that lists specs to skip")
}

func (l *location) addNamespaceFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&l.where.ForceNamespace, "force-namespace", false,
		"Put every object in the current namespace, whatever its file says")
}

func (l *location) options() specdir.Options {
	options := l.where
	options.Namespace = l.Namespace()
	return options
}

func (l *location) warn(warnings specdir.Problems) {
	for _, warning := range warnings.Sorted() {
		l.IO.Warnf("%s", warning)
	}
}

func deploymentFlag(cmd *cobra.Command, uid *string, usage string) {
	cmd.Flags().StringVar(uid, "deployid", "", usage)
	cmdutil.Alias(cmd.Flags(), "deployid", "id")
}

func initCommand(f *cmdutil.Factory) *cobra.Command {
	l := &location{Factory: f}
	var deployment specdir.Deployment
	cmd := &cobra.Command{
		Use:     "init [NAME]",
		Short:   "Make an empty spec directory",
		Example: "fission spec init",
		RunE: func(*cobra.Command, []string) error {
			project, err := filepath.Abs(filepath.Join(l.where.Path, ".."))
			if err != nil {
				return err
			}
			deployment.Name = cmp.Or(deployment.Name, specdir.Label(filepath.Base(project), "app"))
			if err := specdir.Init(l.where.Path, deployment); err != nil {
				return err
			}
			f.IO.Linef("Creating fission spec directory '%s'", l.where.Path)
			return nil
		},
	}
	cmdutil.OptionallyNamed(cmd, &deployment.Name)
	cmd.Flags().Lookup("name").Usage = "The application's name (default: that of the project's folder)"
	deploymentFlag(cmd, &deployment.UID, "The `uid` that marks what these specs deploy (default: a new one)")
	l.addPathFlag(cmd)
	return cmd
}
