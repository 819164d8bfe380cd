package plan

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// packagesToHold finds the packages whose code changes along with a function that runs it. Those
// are two writes, and between them the old entrypoint would meet the new code, or the reverse.
func (p *Plan) packagesToHold() (held []*Step) {
	for _, step := range p.Steps {
		if step.Key.Kind != api.KindFunction || !step.changesMoreThanMetadata() {
			continue
		}
		code := p.steps[PackageOf(step.Live.(*api.Function))]
		if code != nil && code.Action == Update && code.NewCode() && !slices.Contains(held, code) {
			held = append(held, code)
		}
	}
	return held
}

// PackageOf is the key of a function's package.
func PackageOf(function *api.Function) specdir.Key {
	return specdir.Key{Kind: api.KindPackage, Reference: function.Spec.Package.PackageRef.Reference}
}

func (s *Step) hold(ctx context.Context, client *api.Client) error {
	_, err := api.Of[*api.Package](client).Modify(ctx, s.Key.Namespace, s.Key.Name, func(live *api.Package) error {
		live.Hold("fission spec apply")
		return nil
	})
	return err
}

// updatePackage reads the package again, as a build may have moved on since the plan was made.
func (s *Step) updatePackage(ctx context.Context, client *api.Client) error {
	stated := s.Object.(*api.Package)
	_, err := api.Of[*api.Package](client).Modify(ctx, s.Key.Namespace, s.Key.Name, func(live *api.Package) error {
		live.Labels, live.Annotations = stated.Labels, stated.Annotations
		if s.NewCode() {
			live.Spec = stated.Spec
			live.Status = api.PackageStatus{
				Status:              live.Status.Status,
				BuildStatus:         stated.Status.BuildStatus,
				BuildLog:            stated.Status.BuildLog,
				BuildInputs:         cmp.Or(stated.Status.BuildInputs, live.Status.BuildInputs),
				LastUpdateTimestamp: metav1.Now(),
			}
		}
		return nil
	})
	return err
}

// Upload sends the large archives that the steps need. See specdir.Directory.Send for report.
func (p *Plan) Upload(ctx context.Context, streams *term.Streams, report func(upload *specdir.Upload, sent bool)) error {
	var packages []*api.Package
	for _, step := range p.filter((*Step).NewCode) {
		packages = append(packages, step.Object.(*api.Package))
	}
	return p.Directory.Send(ctx, p.client, streams, packages, report)
}

// Building reports whether the plan starts a build of the package, or found one under way.
func (p *Plan) Building(key specdir.Key) bool {
	pkg, ok := p.live[key].(*api.Package)
	if step := p.steps[key]; step != nil && step.NewCode() {
		pkg, ok = step.Object.(*api.Package)
	}
	return ok && pkg.Status.BuildStatus.InProgress()
}
