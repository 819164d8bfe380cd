package deploy

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/variables"
	"fission.local/fission/pkg/server/api"
)

// enterStage sends an opened app to the stage that --stage names. Specs, if not "", declare the stages.
func (o *options) enterStage(app *project.App, specs string) error {
	name, config, err := specdir.Stages(specs, app.Name)
	if err != nil {
		return err
	}
	if app.Stage, err = config.Find(name, o.stage); err != nil || o.stage == "" {
		return err
	}
	o.Chosen = app.Stage.Namespace
	o.IO.Notef("%s", app.Stage.Describe())
	return nil
}

// openPreview applies --public to the routes of some specs. A preview has no values of its own to say that with.
func (o *options) openPreview(directory *specdir.Directory) error {
	if !directory.Stage.Preview {
		return cmdutil.Refuse(o.flags, "only a preview takes it, and specs say access: {public: true}", "public")
	}
	for _, route := range specdir.Objects[*api.HTTPTrigger](directory) {
		if err := o.access.Apply(route); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) readEnvFile(app string) (err error) {
	if o.envFilePath != "" {
		o.envFile, err = variables.ReadEnvFile(o.envFilePath, app)
	}
	return err
}

// editVariables lets --env-var win over the stage's values, and those over whole Secrets.
func (o *options) editVariables(app *project.App, spec *api.FunctionSpec) (err error) {
	variables.Exclude(spec, variables.DevSecretOf(app.Name))
	own := variables.SecretOf(app.Name)
	hadEnvFile := variables.Reads(spec, own)
	if err := o.sources.Apply(spec); err != nil {
		return err
	}
	if o.envFile != nil {
		o.envFile.ApplyTo(spec)
	} else if hadEnvFile {
		variables.Include(spec, own)
	}
	app.Stage.SetVariables(spec)
	spec.Env, err = cmdflags.FunctionVariables(o.variables, spec.Env)
	return err
}

// envFileStep writes the Secret behind --env-file. It is nil if there is nothing to write.
// It gives the version of the values to the directory's functions that read them.
func (o *options) envFileStep(ctx context.Context, directory *specdir.Directory) (*plan.Step, error) {
	if o.envFile == nil {
		return nil, nil
	}
	functions := specdir.Objects[*api.Function](directory)
	at := slices.IndexFunc(functions, func(fn *api.Function) bool { return variables.Reads(&fn.Spec, o.envFile.Secret) })
	if at < 0 {
		return nil, fmt.Errorf("--env-file writes secret %q, which no function of the specs reads\n"+
			"Add this to the spec of those that should: envFrom: [{secretRef: {name: %[1]s}}]", o.envFile.Secret)
	}
	client, err := o.Client(ctx)
	if err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Namespace: functions[at].Namespace}
	if directory.Path == "" {
		meta.Annotations = map[string]string{api.OwnerAnnotation: functions[at].Name}
	}
	own := func(fn *api.Function) bool { return directory.Deployment.Owns(fn) || directory.Deployment.Adopts(fn) }
	step, err := o.envFile.Step(ctx, client, meta, own)
	for _, fn := range functions {
		if o.envFile.Version != "" && fn.Namespace == meta.Namespace && variables.Reads(&fn.Spec, o.envFile.Secret) {
			fn.Spec.EnvFileVersion = o.envFile.Version
		}
	}
	return step, err
}
