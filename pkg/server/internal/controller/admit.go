package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/revision"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/web"
)

// admit checks a valid object against the backend and the other objects.
func (c *Controller) admit(r *http.Request, old, obj api.Object) (warnings []string, err error) {
	ctx, dryRun := r.Context(), asked(r, api.DryRun)
	var assumed *api.EnvironmentSpec
	if text := r.URL.Query().Get(api.AssumedParameter); text != "" && (!dryRun || json.Unmarshal([]byte(text), &assumed) != nil) {
		return nil, web.Errorf(http.StatusBadRequest, "%s is for a dry run, and takes an environment's spec as JSON", api.AssumedParameter)
	}
	if warnings, err = c.support(obj, assumed); err != nil {
		return nil, refusal(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "%v", err)
	}
	if pkg, ok := obj.(*api.Package); ok {
		earlier, _ := old.(*api.Package)
		more, err := c.admitPackage(ctx, earlier, pkg, dryRun)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
	}
	if dryRun || api.KindOf(obj) == api.KindFunctionRevision {
		return warnings, nil // What these refer to is often written next.
	}
	if earlier, ok := old.(*api.Function); ok && c.waitsForBuild(earlier, obj.(*api.Function)) {
		warnings = append(warnings, fmt.Sprintf("function %q will get its new variables, secrets and configmaps once package %q is built; until then its old code keeps the old ones",
			earlier.Name, earlier.Spec.Package.PackageRef.Name))
	}
	for _, key := range store.References(obj) {
		if c.Cache.Lookup(key) == nil && key != madeFor(obj) {
			warnings = append(warnings, fmt.Sprintf("%s %q will work once this exists: %v", api.KindOf(obj).Noun(), obj.GetName(), c.notFound(key)))
		}
	}
	return warnings, nil
}

// waitsForBuild reports whether an update changes what a function reads while its old code stands in for an unbuilt package.
func (c *Controller) waitsForBuild(old, fn *api.Function) bool {
	reads := func(spec *api.FunctionSpec) []any { return []any{spec.Env, spec.Secrets, spec.ConfigMaps} }
	reference := fn.Spec.Package.PackageRef.Reference
	pkg := store.Get[*api.Package](c.Cache, reference.Namespace, reference.Name)
	unbuilt := pkg != nil && !pkg.Spec.Source.Empty() && !pkg.Deployable()
	return unbuilt && reference == old.Spec.Package.PackageRef.Reference && revision.Latest(c.Cache, fn) != nil &&
		!equality.Semantic.DeepEqual(reads(&old.Spec), reads(&fn.Spec))
}

// support says what the installation cannot honour in a valid object. Assumed, if set,
// stands in for the spec of its environment.
func (c *Controller) support(obj api.Object, assumed *api.EnvironmentSpec) (warnings []string, err error) {
	var environment *api.Environment
	for _, key := range store.References(obj) {
		if key.Kind == api.KindEnvironment && api.KindOf(obj) != api.KindFunctionRevision {
			environment = store.Get[*api.Environment](c.Cache, key.Namespace, key.Name)
			if assumed != nil {
				environment = &api.Environment{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: *assumed}
			}
		}
	}
	return c.Policy.Admit(obj, environment)
}

// madeFor is the function that a route or a package was made along with. Its name is "" if there is none.
func madeFor(obj api.Object) store.Key {
	return store.Key{Kind: api.KindFunction, Namespace: obj.GetNamespace(), Name: obj.GetAnnotations()[api.OwnerAnnotation]}
}

// withoutRivals runs write, unless obj is a route for requests that another serves.
func (c *Controller) withoutRivals(ctx context.Context, r *http.Request, obj api.Object, write func() error) error {
	route, ok := obj.(*api.HTTPTrigger)
	if !ok || asked(r, api.Force) {
		return write()
	}
	pattern := route.Spec.Pattern()
	c.routeLocks.LockKey(pattern)
	defer func() { _ = c.routeLocks.UnlockKey(pattern) }()
	for _, rival := range c.Cache.RoutesLike(route) {
		function := madeFor(rival)
		switch {
		case store.KeyOf(rival) == store.KeyOf(route) || !rival.Spec.Overlaps(&route.Spec):
		case function.Name != "" && function == madeFor(route) && c.Cache.Lookup(function) == nil:
			// An interrupted create left it, and this is that command again.
			if asked(r, api.DryRun) {
				continue
			}
			if err := c.remove(ctx, rival); err != nil {
				return err
			}
		default:
			return refusal(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid,
				"route %q in namespace %q already serves %s %s; update that route, or choose another URL or method",
				rival.Name, rival.Namespace, strings.Join(rival.Spec.AllMethods(), ", "), rival.Spec.Host+rival.Spec.Path())
		}
	}
	return write()
}

// MarkUnaccepted keeps the Accepted condition on objects, however they were written, until ctx ends.
func (c *Controller) MarkUnaccepted(ctx context.Context) {
	queue := store.NewQueue()
	for _, kind := range api.Kinds() {
		if api.StatusOf(kind.New()) != nil && kind != api.KindFunctionRevision {
			queue.Follow(ctx, c.Cache, kind, api.KindEnvironment)
		}
	}
	queue.Run(ctx, 1, func(ctx context.Context, key store.Key) error {
		obj := c.Cache.Lookup(key)
		if obj == nil {
			return nil
		}
		condition := c.acceptance(obj)
		if condition.Reason == reasonSupported && meta.FindStatusCondition(api.StatusOf(obj).Conditions, api.ConditionAccepted) == nil {
			return nil
		}
		return store.SetCondition(ctx, c.Store, obj, condition)
	})
}

const reasonSupported = "Supported"

func (c *Controller) acceptance(obj api.Object) metav1.Condition {
	if err := api.Validate(obj); err != nil {
		return store.Condition(api.ConditionAccepted, false, "Invalid", err.Error())
	}
	warnings, err := c.support(obj, nil)
	switch {
	case err != nil:
		return store.Condition(api.ConditionAccepted, false, "Unsupported", err.Error())
	case len(warnings) > 0:
		return store.Condition(api.ConditionAccepted, true, "PartlySupported", strings.Join(warnings, "; "))
	}
	return store.Condition(api.ConditionAccepted, true, reasonSupported, "")
}
