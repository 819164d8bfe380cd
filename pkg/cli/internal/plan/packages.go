package plan

import (
	"context"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// PackageOf is the key of a function's package.
func PackageOf(function *api.Function) api.Key {
	return function.Spec.Package.PackageRef.Key(api.KindPackage)
}

// keepBuild is for a package that gets only new labels or annotations. It reads the package again,
// as its build may have moved on since the plan was made.
func (p *Plan) keepBuild(ctx context.Context, step *Step) error {
	stated, ok := step.Object.(*api.Package)
	if !ok || step.Action != api.Update || step.NewCode() {
		return nil
	}
	live, err := api.Of[*api.Package](p.client).Get(ctx, stated.Namespace, stated.Name)
	if err == nil {
		live.Labels, live.Annotations, step.Object = stated.Labels, stated.Annotations, live
	}
	return err
}

// Upload sends the large archives that the steps need. See specdir.Directory.Send for report.
func (p *Plan) Upload(ctx context.Context, streams *term.Streams, report func(*specdir.Upload, bool)) error {
	var packages []*api.Package
	for _, step := range p.Steps {
		if step.NewCode() {
			packages = append(packages, step.Object.(*api.Package))
		}
	}
	return p.Directory.Send(ctx, p.client, streams, packages, report)
}

// Building reports whether the plan starts a build of the package, or found one under way.
func (p *Plan) Building(key api.Key) bool {
	pkg, ok := p.live[key].(*api.Package)
	if step := p.steps[key]; step != nil && step.NewCode() {
		pkg, ok = step.Object.(*api.Package)
	}
	return ok && pkg.Status.BuildStatus.InProgress()
}

// StillBuilding is Building for a plan that has been applied, less the builds that came before it was stored.
func (p *Plan) StillBuilding(key api.Key) bool {
	return p.Building(key) && (p.steps[key] == nil || !p.steps[key].built)
}
