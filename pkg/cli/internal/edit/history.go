package edit

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// History returns a function with its revisions, oldest first.
func History(ctx context.Context, s *session.Session, name string) (*api.Function, []*api.FunctionRevision, error) {
	client, err := s.Client(ctx)
	if err != nil {
		return nil, nil, err
	}
	fn, err := api.Of[*api.Function](client).Get(ctx, s.Namespace(), name)
	if err != nil {
		return nil, nil, err
	}
	all, err := api.Of[*api.FunctionRevision](client).Using(ctx, fn)
	slices.SortFunc(all, func(a, b *api.FunctionRevision) int { return cmp.Compare(a.Spec.Revision, b.Spec.Revision) })
	return fn, all, err
}

// history is a function as it is stored, and how it got there.
type history struct {
	// deployer is for the function's namespace.
	deployer Deployer
	fn       *api.Function
	// pkg is nil if the function has none.
	pkg       *api.Package
	revisions []*api.FunctionRevision
}

func (d Deployer) history(ctx context.Context, name string) (_ *history, err error) {
	h := &history{deployer: d}
	h.fn, h.revisions, err = History(ctx, d.Session, name)
	if err != nil || h.fn.Spec.Executor() == api.Container {
		return h, err
	}
	h.pkg, err = get[*api.Package](ctx, d, h.fn.Spec.Package.PackageRef.Reference)
	if apierrors.IsNotFound(err) {
		return h, nil
	}
	return h, err
}

// numbered returns a revision, or nil.
func (h *history) numbered(number int) *api.FunctionRevision {
	for _, revision := range h.revisions {
		if revision.Spec.Revision == number {
			return revision
		}
	}
	return nil
}

// latest is the revision of what is stored. It is nil if there is none, as for code that is not built.
func (h *history) latest() *api.FunctionRevision {
	if len(h.revisions) == 0 || h.fn.Spec.Executor() != api.Container && (h.pkg == nil || !h.pkg.Deployable()) {
		return nil
	}
	return h.revisions[len(h.revisions)-1]
}

// inEffect is the latest revision, unless that was kept from serving. It may be nil.
func (h *history) inEffect() *api.FunctionRevision {
	latest := h.latest()
	if latest != nil && !latest.Failed() {
		return latest
	}
	return cmp.Or(h.numbered(h.fn.Status.Rollout.ServingRevision), latest, h.before(nil))
}

// before returns the revision one step back from another, or for nil from what has no revision yet. It may be nil.
func (h *history) before(from *api.FunctionRevision) *api.FunctionRevision {
	for _, revision := range slices.Backward(h.revisions) {
		replaced := slices.ContainsFunc(h.revisions, func(r *api.FunctionRevision) bool { return r.Replaces(revision) })
		if revision.Failed() || replaced {
			continue
		}
		if from == nil || revision.Spec.Revision < position(from) && !runsAlike(revision, from) {
			return revision
		}
	}
	return nil
}

// position is a revision's place in the history. That of a rollback is the place that it went back to.
func position(revision *api.FunctionRevision) int {
	return cmp.Or(api.OriginOf(revision).Restores, revision.Spec.Revision)
}

// runsAlike reports whether a rollback from one revision to the other would change nothing.
func runsAlike(a, b *api.FunctionRevision) bool {
	restored := func(revision *api.FunctionRevision) []any {
		spec, code := specFor(revision, false), revision.Spec.Package.Deployment
		spec.Package.PackageRef, spec.Check = api.PackageRef{}, ""
		return []any{spec, cmp.Or(code.SHA256(), code.URL), code.OCI, revision.Spec.Package.Directory}
	}
	return equality.Semantic.DeepEqual(restored(a), restored(b))
}

// specFor is a revision's spec, less what must not come back: a debugger, and a tool that has been closed since.
func specFor(revision *api.FunctionRevision, publicTool bool) api.FunctionSpec {
	spec := *revision.Spec.Function.DeepCopy()
	spec.Debug = api.Debug{}
	if spec.Tool != nil {
		spec.Tool.Public = publicTool
	}
	return spec
}
