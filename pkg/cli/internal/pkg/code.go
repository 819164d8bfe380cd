package pkg

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/env"
	"fission.local/fission/pkg/server/api"
)

// Code is what a user says about a package's content.
type Code struct {
	// File is stored as it is. Deploy and Source are zipped.
	File                           string
	Deploy, Source                 []string
	DeployChecksum, SourceChecksum string
	Insecure                       bool
	// BuildCommand is nil to leave the package's as it is.
	BuildCommand *string
	// NoWait returns without following the build.
	NoWait bool
}

// AddFlags adds the flags that fill in the Code.
func (c *Code) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.File, "code", "", "One `file` of code, or its URL")
	flags.StringArrayVar(&c.Deploy, "deployarchive", nil, "Ready to run: a `path` to a folder, file or zip, a glob or a URL; repeat for more")
	command.Alias(flags, "deployarchive", "deploy")
	flags.StringArrayVar(&c.Source, "sourcearchive", nil, "To be built first: a `path`, a glob or a URL; repeat for more")
	command.Alias(flags, "sourcearchive", "source", "src")
	flags.Func("buildcmd", "The `command` that builds the source, in place of the environment's", func(text string) error {
		c.BuildCommand = &text
		return nil
	})
	flags.BoolVar(&c.NoWait, "no-wait", false, "Do not wait for the build")
	flags.StringVar(&c.DeployChecksum, "deploychecksum", "", "The `SHA-256` that --code or --deploy must have")
	flags.StringVar(&c.SourceChecksum, "srcchecksum", "", "The `SHA-256` that --src must have")
	flags.BoolVar(&c.Insecure, "insecure", false, "Do not fetch a URL here to record its checksum")
}

// HasFiles reports whether any code is named.
func (c *Code) HasFiles() bool { return c.File != "" || len(c.Deploy)+len(c.Source) > 0 }

// Given reports whether there is anything to change in a package.
func (c *Code) Given() bool { return c.HasFiles() || c.BuildCommand != nil }

// Check finds flags that contradict each other, or would have no effect.
func (c *Code) Check() error {
	switch {
	case c.File != "" && len(c.Deploy) > 0:
		return command.Usagef("give either --code or --deploy")
	case c.DeployChecksum != "" && c.File == "" && len(c.Deploy) == 0:
		return command.Usagef("--deploychecksum goes with --code or --deploy")
	case c.SourceChecksum != "" && len(c.Source) == 0:
		return command.Usagef("--srcchecksum goes with --src")
	}
	return nil
}

func (c *Code) inputs() (source, deployment code.Input) {
	source = code.Input{Include: c.Source, Zip: true, Checksum: c.SourceChecksum, Insecure: c.Insecure}
	deployment = code.Input{Include: c.Deploy, Zip: true, Checksum: c.DeployChecksum, Insecure: c.Insecure}
	if c.File != "" {
		deployment.Include, deployment.Zip = []string{c.File}, false
	}
	return source, deployment
}

// Main is the input that shows the code's language.
func (c *Code) Main() code.Input {
	source, deployment := c.inputs()
	if len(source.Include) > 0 {
		return source
	}
	return deployment
}

// Change is Code whose archives are ready to go into a package.
type Change struct {
	source, deployment api.Archive
	buildCommand       *string
	environment        api.Reference
	live               bool
}

// Prepare packs the code for an environment, and uploads what must be.
func (c *Code) Prepare(ctx context.Context, to command.Destination, environment *api.Environment) (*Change, error) {
	if err := code.CheckLanguage(c.File, environment); err != nil {
		return nil, err
	}
	change := &Change{
		buildCommand: c.BuildCommand, live: to.Live(),
		environment: api.Reference{Namespace: environment.Namespace, Name: environment.Name},
	}
	source, deployment := c.inputs()
	if len(source.Include) == 0 && code.IsSource(c.File, environment) {
		source, deployment = deployment, source
	}
	var err error
	if len(source.Include) > 0 {
		change.source, err = to.Archive(ctx, source)
	}
	if len(deployment.Include) > 0 && err == nil {
		change.deployment, err = to.Archive(ctx, deployment)
	}
	return change, err
}

// PrepareUpdate is Prepare for a package that stays in its environment, or moves to the one that is
// named. If that has to be made, it is made only once the code has proved fit.
func (c *Code) PrepareUpdate(ctx context.Context, to command.Destination, namespace, name string, p *api.Package) (*Change, error) {
	environment, creations, err := env.ForUpdate(ctx, to, namespace, name, p.Spec.Environment)
	if err != nil {
		return nil, err
	}
	change, err := c.Prepare(ctx, to, environment)
	if err == nil && len(creations) > 0 {
		err = to.Create(ctx, creations...)
		change.environment.Namespace = environment.Namespace
	}
	return change, err
}

// Apply changes a package, and asks for a build if one is due. It reports whether anything changed.
func (c *Change) Apply(p *api.Package) (changed bool, err error) {
	before, spec := p.DeepCopy(), &p.Spec
	spec.Environment = c.environment
	if c.buildCommand != nil {
		spec.BuildCommand = *c.buildCommand
	}
	if !c.source.Empty() {
		spec.Source = c.source
	}
	if !c.deployment.Empty() {
		spec.Deployment = c.deployment
	}
	// What is behind a URL without a checksum may be new each time.
	same := equality.Semantic.DeepEqual(before.Spec, p.Spec) && (c.source.Empty() || c.source.SHA256() != "")
	switch {
	case spec.Source.Empty() && c.buildCommand != nil && *c.buildCommand != "":
		return false, command.Usagef("--buildcmd builds source, and there is none: give the code with --src")
	case same && p.Status.BuildStatus != api.BuildFailed:
		return false, nil
	case !c.source.Empty() || c.deployment.Empty() && !spec.Source.Empty():
		p.Status.BuildStatus = api.BuildPending
	case c.live && spec.Source.Empty():
		p.Status.BuildStatus = api.BuildSucceeded
	default:
		p.Status.BuildStatus = api.BuildNone
	}
	p.Status.BuildLog = ""
	return true, nil
}
