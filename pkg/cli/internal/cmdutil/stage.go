package cmdutil

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
)

// StageFlag adds --stage to a command that does more with a stage than work in its namespace.
func StageFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "stage", "",
		"The `name` of a stage, such as staging; one that is not declared is a preview")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return checkStage(cmd, *name) }
}

func checkStage(cmd *cobra.Command, name string) error {
	switch flags := cmd.Flags(); {
	case flags.Changed("stage") && name == "":
		// An unset variable in a script must not deploy a preview over the project itself.
		return Usagef("--stage needs a name")
	case flags.Changed("stage") && flags.Changed("namespace"):
		return Usagef("a stage has its own namespace, so give --stage or --namespace, not both")
	}
	return nil
}

// Stages reads the stages that a spec directory declares, and names their project. With no specs, that has the
// name that is given, or else the working directory's.
func Stages(specs, name string) (project string, _ stage.Config, _ error) {
	folder, err := filepath.Abs(".")
	if err != nil {
		return "", stage.Config{}, err
	}
	return specdir.Stages(specs, cmp.Or(name, filepath.Base(folder)))
}

// enterStage turns the global --stage into --namespace. A command's own flag of that name hides the global one.
func (f *Factory) enterStage(cmd *cobra.Command, _ []string) error {
	global := cmd.Root().PersistentFlags()
	if !global.Changed("stage") {
		return nil
	}
	name := global.Lookup("stage").Value.String()
	if err := checkStage(cmd, name); err != nil {
		return err
	}
	if cmd.Flags().Changed("spec") {
		return Usagef("specs are for all stages, so give --stage or --spec, not both")
	}
	project, config, err := Stages(specdir.DefaultPath, "")
	if err != nil {
		return runError{err}
	}
	if f.stage, err = config.Find(project, name); err != nil {
		return Usagef("%w", err)
	}
	return global.Set("namespace", f.stage.Namespace)
}
