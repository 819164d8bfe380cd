package dev

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/server/api"
)

// RunLocal is "fission function run-local".
func RunLocal(f *cmdutil.Factory) *cobra.Command {
	o := &localRun{Factory: f}
	cmd := &cobra.Command{
		Use:     "run-local [PATH]",
		Aliases: []string{"runl"},
		Short:   "Run a file or a folder on this machine, and call it once",
		Long: `Run code as a temporary function on the local cluster, which is started if need be, call it
once, and remove it. The answer goes to standard output, and the function's log to standard error.`,
		Example: "fission fn run-local --code hello.js -e MODE=test -X POST -b world",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	o.flags, o.cluster, o.app = flags, clusterFlags(cmd), cmdflags.AppFlags(f, cmd)
	flags.Lookup("name").Usage = "How the temporary function's name begins (default: as the file's or the folder's)"
	flags.StringVar(&o.path, "code", "", "The `path` of the file or the folder, if it is not given by position")
	cmdutil.Alias(flags, "code", "deploy", "deployarchive", "src")
	flags.StringVar(&o.image, "image", "", "One of Fission's own `image`s, for which the built-in runtime stands in")
	cmd.MarkFlagsMutuallyExclusive("env", "image")
	flags.BoolVar(&o.build, "build", false, "Build it even if it seems to need no build")
	flags.StringArrayVarP(&o.variables, "env-var", "e", nil, "An environment variable, as `KEY=VALUE`; repeat for more")
	flags.StringVar(&o.envFile, "env-from", "", "A dotenv `file` with more variables")
	flags.StringArrayVar(&o.secrets, "secret", nil, "The `name` of a secret that it may read; repeat for more")
	flags.StringArrayVar(&o.configMaps, "configmap", nil, "The `name` of a configmap that it may read; repeat for more")
	o.request.Add(cmd)
	flags.BoolVarP(&o.watch, "watch", "w", false, "In place of the call, serve it and load each save, as dev does")
	flags.Uint16Var(&o.debugPort, "debug-port", 0, "As --watch, and let an editor attach at this `port` of 127.0.0.1")
	flags.BoolVar(&o.keep, "keep", false, "Leave the function serving")
	cmdutil.RefuseFlag(flags, "builder-image", "an environment has the builder; "+makeEnvironment+" --builder IMAGE")
	cmdutil.RefuseFlag(flags, "env-version", "an environment has the version; "+makeEnvironment+" --version N")
	return cmd
}

const makeEnvironment = "give --env the name of one that is made with: fission env create NAME --image IMAGE"

// openApp finds the code, and fails for what is wrong with the flags, before any cluster is started.
func (o *localRun) openApp(args []string) (*project.App, error) {
	if (o.path == "") == (len(args) == 0) {
		return nil, cmdutil.Usagef("name one file or folder, by position or with --code")
	}
	app := o.app()
	if o.image != "" {
		if app.Environment = string(api.BuiltinFor(o.image)); app.Environment == "" {
			return nil, cmdutil.Usagef("--image takes only Fission's own images; for this one, %s", makeEnvironment)
		}
		o.IO.Notef("The environment %q stands in for %s", app.Environment, o.image)
	}
	variables, err := o.readVariables()
	app.Build, app.DevPath = o.build, new("")
	app.EditFunction = func(fn *api.Function) error {
		fn.Spec.Env, fn.Spec.Secrets, fn.Spec.ConfigMaps = variables, references(o.secrets), references(o.configMaps)
		return nil
	}
	return app, cmp.Or(err, app.Open(append(args, o.path)[0]))
}

// readVariables lets --env-var win over the file.
func (o *localRun) readVariables() (variables []api.EnvVar, _ error) {
	if o.envFile != "" {
		values, err := textfile.ReadEnv(o.envFile)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			variables = append(variables, api.EnvVar{Name: name, Value: values[name]})
		}
	}
	return cmdflags.FunctionVariables(o.variables, variables)
}

func references(names []string) (list []api.Reference) {
	for _, name := range names {
		list = append(list, api.Reference{Name: name})
	}
	return list
}
