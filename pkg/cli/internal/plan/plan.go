// Package plan is how every command writes several objects: as steps that the controller stores as one change.
// A Plan works out the steps that make a cluster the same as a spec directory.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Options says how far a plan may go.
type Options struct {
	// Delete removes the deployment's objects that the specs no longer state.
	Delete bool
	// AllowConflicts takes over objects of the same name that belong to others, or to nobody.
	AllowConflicts bool
	// Source is the namespace that a promotion comes from, whose checks a new function takes.
	Source string
	// DevRun is when the "fission dev" began whose save this is, as in api.Origin. It is zero for other commands.
	DevRun int64
}

// Plan is the steps that bring a cluster to what a directory states.
type Plan struct {
	Directory *specdir.Directory
	Steps     []*Step
	Warnings  specdir.Problems
	// Rollout is set by RollTogether.
	Rollout api.Rollout

	client   *api.Client
	live     map[api.Key]api.Object
	stated   map[api.Key]*specdir.Document
	steps    map[api.Key]*Step
	problems specdir.Problems
}

// Make compares a checked and packed directory with the cluster. It writes nothing.
func Make(ctx context.Context, client *api.Client, directory *specdir.Directory, options Options) (*Plan, error) {
	if options.Delete && len(directory.Misspelt) > 0 {
		return nil, fmt.Errorf("nothing is deleted while a document's kind is in doubt: %w", directory.Misspelt.Err())
	}
	p, err := newPlan(ctx, client, directory, options.Delete)
	if err != nil {
		return nil, err
	}
	if err := p.settleAccess(ctx, options.Source); err != nil {
		return nil, err
	}
	// Canaries come first, as a route's weights are theirs to keep.
	for _, kind := range slices.Backward(specdir.Kinds()) {
		for _, document := range directory.Documents {
			if api.KindOf(document.Object) == kind {
				p.compare(document, options.AllowConflicts)
			}
		}
	}
	if options.Delete {
		p.prune()
	}
	p.sort()
	MarkDeploy(p.Steps, options.DevRun)
	return p, p.problems.Err()
}

func newPlan(ctx context.Context, client *api.Client, directory *specdir.Directory, everything bool) (*Plan, error) {
	p := &Plan{
		Directory: directory, client: client, stated: map[api.Key]*specdir.Document{}, steps: map[api.Key]*Step{},
	}
	for _, document := range directory.Documents {
		directory.Deployment.Mark(document.Object)
		p.stated[api.KeyOf(document.Object)] = document
	}
	scope := scopeOf(directory)
	if everything {
		scope = Everything("")
	}
	var err error
	p.live, err = List(ctx, client, scope)
	return p, err
}

func (p *Plan) compare(document *specdir.Document, allowConflicts bool) {
	key := api.KeyOf(document.Object)
	step := Creating(document.Object.DeepCopyObject().(api.Object), "")
	step.Live, step.source = p.live[key], document.Source
	if step.Live == nil {
		p.settlePause(step, document)
		p.steps[key] = step
		return
	}
	if ours := p.Directory.Deployment; !ours.Owns(step.Live) && !ours.Adopts(step.Live) && !allowConflicts {
		if document.Object.GetAnnotations()[specdir.SharedAnnotation] == "true" {
			p.warnOfUnappliedSpec(document, step.Live)
			return
		}
		p.problems = append(p.problems, document.Problem("metadata.name",
			"%s exists and %s; rename yours, or take it over with --allowconflicts", key.Unquoted(), owner(step.Live)))
		return
	}
	p.keepProgress(step)
	p.settlePause(step, document)
	if step.Changes = changes(step.Live, step.Object); len(step.Changes) > 0 {
		step.Action = api.Update
		p.steps[key] = step
		p.warnOfLostSettings(step)
	}
}

// warnOfLostSettings is for specs that take over what "fission deploy" made, and so may never have heard of a setting.
func (p *Plan) warnOfLostSettings(step *Step) {
	ours := p.Directory.Deployment
	if ours.Owns(step.Live) || !ours.Adopts(step.Live) || step.Key().Kind == api.KindPackage {
		return
	}
	var lost []string
	for _, change := range step.Changes {
		if field, inSpec := strings.CutPrefix(change.Field, "spec."); inSpec && change.To == "" {
			lost = append(lost, field)
		}
	}
	if len(lost) > 0 {
		p.Warnings = append(p.Warnings, step.source.Problem("spec",
			"%s loses what it was deployed with and the specs do not state: %s",
			step.Key().Unquoted(), strings.Join(lost, ", ")))
	}
}

// warnOfUnappliedSpec is for a shared object that is left to its owner.
func (p *Plan) warnOfUnappliedSpec(document *specdir.Document, live api.Object) {
	if (&Step{Changes: changes(live, document.Object)}).changesMoreThanMetadata() {
		p.Warnings = append(p.Warnings, document.Problem("spec",
			"differs from the shared %s, which stays as it is; to take that over, add --allowconflicts",
			api.KeyOf(live).Unquoted()))
	}
}

func owner(obj api.Object) string {
	if deployment := specdir.DeploymentOf(obj); deployment.UID != "" {
		return fmt.Sprintf("belongs to the deployment %q with uid %q", deployment.Name, deployment.UID)
	}
	return "was not made from specs"
}

// keepProgress carries over what the cluster has made of an object since it was applied.
func (p *Plan) keepProgress(step *Step) {
	switch stated := step.Object.(type) {
	case *api.Package:
		live := step.Live.(*api.Package)
		if stated.Status.BuildStatus == api.BuildPending {
			stated.Spec.Deployment, stated.Spec.BuiltFor = live.Spec.Deployment, live.Spec.BuiltFor
		}
		code.KeepDigest(&stated.Spec.Deployment, live.Spec.Deployment)
		stated.Status.BuildInputs = cmp.Or(stated.Status.BuildInputs, live.Status.BuildInputs)
	case *api.Function:
		stated.Spec.EnvFileVersion = cmp.Or(stated.Spec.EnvFileVersion, step.Live.(*api.Function).Spec.EnvFileVersion)
	case *api.CanaryConfig:
		if outcome, ended := step.Live.GetAnnotations()[api.CanaryOutcomeAnnotation]; ended {
			stated.Annotations[api.CanaryOutcomeAnnotation] = outcome
		}
	case *api.HTTPTrigger:
		p.keepWeights(step.source, stated, step.Live.(*api.HTTPTrigger))
	}
}

// sort puts writes first, each after what it depends on, and then deletions in the opposite order.
func (p *Plan) sort() {
	kinds := specdir.Kinds()
	rank := func(step *Step) int {
		if step.Action == api.Delete {
			return 2*len(kinds) - slices.Index(kinds, step.Key().Kind)
		}
		return slices.Index(kinds, step.Key().Kind)
	}
	p.Steps = slices.SortedFunc(maps.Values(p.steps), func(a, b *Step) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), compareKeys(a.Key(), b.Key()))
	})
}

func compareKeys(a, b api.Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Outcome returns an object as it will be after the plan, or nil.
func (p *Plan) Outcome(key api.Key) api.Object {
	switch step := p.steps[key]; {
	case step == nil:
		return p.live[key]
	case step.Action == api.Delete:
		return nil
	default:
		return step.Object
	}
}

// NewCode reports whether the step gives a package other code, or asks for a build.
func (s *Step) NewCode() bool {
	return s.Key().Kind == api.KindPackage && (s.Action == api.Create || s.changesMoreThanMetadata())
}

// Retries reports whether a function's stored version had been rejected. If it now passes, what serves changes
// although nothing is written.
func (p *Plan) Retries(key api.Key) bool {
	fn, ok := p.live[key].(*api.Function)
	return ok && fn.Status.Rollout.FailedVersion != ""
}
