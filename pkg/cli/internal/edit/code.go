package edit

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// Code is what a user says about a package's content.
type Code struct {
	// File is stored as it is. Deploy and Source are zipped.
	File                           string
	Deploy, Source                 []string
	DeployChecksum, SourceChecksum string
	Insecure                       bool
	// Image holds the deployment, in place of any files.
	Image string
	// BuildCommand is nil to leave the package's as it is.
	BuildCommand *string
	// NoWait returns without following the build.
	NoWait bool
}

// HasFiles reports whether any code is named.
func (c *Code) HasFiles() bool {
	return c.File != "" || c.Image != "" || len(c.Deploy)+len(c.Source) > 0
}

// Given reports whether there is anything to change in a package.
func (c *Code) Given() bool { return c.HasFiles() || c.BuildCommand != nil }

// Check finds flags that contradict each other, or would have no effect.
func (c *Code) Check() error {
	switch {
	case c.File != "" && len(c.Deploy) > 0:
		return session.Usagef("give either --code or --deploy")
	case c.Image != "" && (c.File != "" || len(c.Deploy)+len(c.Source) > 0):
		return session.Usagef("--oci is all of the code, so it goes with none of --code, --deploy and --src")
	case c.DeployChecksum != "" && c.File == "" && len(c.Deploy) == 0:
		return session.Usagef("--deploychecksum goes with --code or --deploy")
	case c.SourceChecksum != "" && len(c.Source) == 0:
		return session.Usagef("--srcchecksum goes with --src")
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

// withImage keeps the folder and the pull secrets of an archive that is an image already, as no flag states those.
func withImage(old api.Archive, image string) api.Archive {
	archive := api.ImageArchive(image)
	if old.OCI != nil {
		archive.OCI.SubPath, archive.OCI.ImagePullSecrets = old.OCI.SubPath, old.OCI.ImagePullSecrets
	}
	return archive
}

// fill packs code for an environment, puts it in a package, and asks for a build if one is due.
// It reports whether that has changed the package.
func (d Deployer) fill(ctx context.Context, p *api.Package, c *Code, environment *api.Environment) (bool, error) {
	err := code.CheckLanguage(c.File, environment)
	source, deployment := c.inputs()
	if len(source.Include) == 0 && code.IsSource(c.File, environment) {
		source, deployment = deployment, source
	}
	source, directory := c.withWorkspace(source, environment)
	before, spec := p.DeepCopy(), &p.Spec
	newSource, newDeployment := len(source.Include) > 0, len(deployment.Include) > 0
	if newSource && err == nil {
		spec.Source, err = d.To.Archive(ctx, source)
	}
	if newDeployment && err == nil {
		spec.Deployment, err = d.To.Archive(ctx, deployment)
	}
	if c.Image != "" {
		newDeployment, spec.Source, spec.Deployment = true, api.Archive{}, withImage(spec.Deployment, c.Image)
	}
	if newSource || newDeployment {
		spec.Directory = directory
	}
	spec.Environment = api.Reference{Namespace: environment.Namespace, Name: environment.Name}
	if c.BuildCommand != nil {
		spec.BuildCommand = *c.BuildCommand
	}
	// What is behind a URL without a checksum may be new each time.
	same := equality.Semantic.DeepEqual(before.Spec, p.Spec) && (!newSource || spec.Source.SHA256() != "")
	switch {
	case err != nil:
		return false, err
	case spec.Source.Empty() && c.BuildCommand != nil && *c.BuildCommand != "":
		return false, session.Usagef("--buildcmd builds source, and there is none: give the code with --src")
	case same && p.Status.BuildStatus != api.BuildFailed:
		return false, nil
	case newSource || !newDeployment && !spec.Source.Empty():
		p.Status.BuildStatus = api.BuildPending
	case d.To.Live() && spec.Source.Empty():
		p.Status.BuildStatus = api.BuildSucceeded
	default:
		p.Status.BuildStatus = api.BuildNone
	}
	p.Status.BuildLog = ""
	return true, nil
}
