package controller

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// admit checks one object by itself, and against what the backend supports.
func (c *Controller) admit(ctx context.Context, ch *change, w *write) (err error) {
	if w.Action == api.Delete {
		return nil
	}
	if err := api.Validate(w.Object); err != nil {
		return invalid("%v", err)
	}
	if w.Object.GetAnnotations()[api.HiddenAnnotation] != "" {
		return invalid("%s %q was read by a viewer, and lacks the values that are hidden from those; read it as a deployer",
			w.key.Kind.Noun(), w.key.Name)
	}
	if err := cmp.Or(c.isolate(ch, w), c.isolateArchives(ch, w)); err != nil {
		return err
	}
	if w.Warnings, err = c.support(w.Object, ch.environment); err != nil {
		return invalid("%v", err)
	}
	switch old := c.Cache.Lookup(w.key); obj := w.Object.(type) {
	case *api.Package:
		earlier, _ := old.(*api.Package)
		more, err := c.admitPackage(ctx, earlier, obj, ch.dryRun)
		w.Warnings = append(w.Warnings, more...)
		return err
	case *api.HTTPTrigger:
		if err := obj.Spec.Access.CheckIssuer(); err != nil {
			w.Warnings = append(w.Warnings, fmt.Sprintf("route %q refuses every token, as %v", obj.Name, err))
		}
	case *api.Workflow:
		w.Warnings = append(w.Warnings, waitsCutShort(obj)...)
		w.Warnings = append(w.Warnings, catchesNeverReached(obj)...)
	case *api.FunctionRevision: // One that a client writes may come from another installation.
		delete(obj.Annotations, api.FunctionUIDAnnotation)
	case *api.Function:
		if earlier, ok := old.(*api.Function); ok && ch.waitsForBuild(earlier, obj) {
			w.Warnings = append(w.Warnings, fmt.Sprintf("function %q will get its new variables, secrets and configmaps "+
				"once package %q is built; until then its old code keeps the old ones",
				obj.Name, obj.Spec.Package.PackageRef.Name))
		}
	}
	return nil
}

// waitsForBuild reports whether an update changes what a function reads while its old code is serving
// in place of an unbuilt package that the change leaves alone.
func (ch *change) waitsForBuild(old, fn *api.Function) bool {
	reads := func(spec *api.FunctionSpec) []any {
		return []any{spec.Env, spec.EnvFrom, spec.Secrets, spec.ConfigMaps}
	}
	reference := fn.Spec.Package.PackageRef.Reference
	pkg := store.Get[*api.Package](ch.cache, reference.Namespace, reference.Name)
	unbuilt := pkg != nil && !pkg.Spec.Source.Empty() && !pkg.Deployable() && ch.byKey[api.KeyOf(pkg)] == nil
	return unbuilt && reference == old.Spec.Package.PackageRef.Reference && revision.Latest(ch.cache, fn) != nil &&
		!equality.Semantic.DeepEqual(reads(&old.Spec), reads(&fn.Spec))
}

// environment returns the environment that a write is judged by, or nil.
func (ch *change) environment(key api.Key) api.Object {
	if ch.assumed == nil {
		return ch.after(key)
	}
	return &api.Environment{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: *ch.assumed}
}

// support says what the installation cannot honour in a valid object.
func (c *Controller) support(obj api.Object, lookup func(api.Key) api.Object) (warnings []string, err error) {
	var environment *api.Environment
	for _, key := range store.References(obj) {
		if key.Kind == api.KindEnvironment && api.KindOf(obj) != api.KindFunctionRevision {
			environment, _ = lookup(key).(*api.Environment)
		}
	}
	if err := c.checkToolName(obj, lookup); err != nil {
		return nil, err
	}
	return c.Policy.Admit(obj, environment)
}

// MarkUnaccepted keeps the Accepted condition on objects, however they were written, until ctx ends.
func (c *Controller) MarkUnaccepted(ctx context.Context) {
	queue := store.NewQueue()
	for _, kind := range api.Kinds() {
		if api.StatusOf(kind.New()) != nil && kind != api.KindFunctionRevision {
			queue.Follow(ctx, c.Cache, kind, api.KindEnvironment)
		}
	}
	queue.Run(ctx, 1, func(ctx context.Context, key api.Key) error {
		obj := c.Cache.Lookup(key)
		if obj == nil {
			return nil
		}
		if workflow, ok := obj.(*api.Workflow); ok {
			if err := store.SetCondition(ctx, c.Store, obj, validated(workflow)); err != nil {
				return err
			}
		}
		condition := c.acceptance(obj)
		marked := meta.FindStatusCondition(api.StatusOf(obj).Conditions, api.ConditionAccepted) != nil
		if condition.Reason == reasonSupported && !marked {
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
	warnings, err := c.support(obj, c.Cache.Lookup)
	switch {
	case err != nil:
		return store.Condition(api.ConditionAccepted, false, "Unsupported", err.Error())
	case len(warnings) > 0:
		return store.Condition(api.ConditionAccepted, true, "PartlySupported", strings.Join(warnings, "; "))
	}
	return store.Condition(api.ConditionAccepted, true, reasonSupported, "")
}
