// Package isolation keeps users who are not admins within their namespaces. The API's front door decides where they
// may write; this decides what, since an object can reach beyond its namespace.
//
// What an admin has stored in a namespace stays usable there: a deployer may write such a setting again unchanged.
package isolation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Guard judges one user's change. Its errors go on from "may not".
type Guard struct {
	User  api.User
	Cache *store.Cache
	// After returns an object as the change leaves it, or nil.
	After func(api.Key) api.Object
	// Login is the Secret of the router's login, which opens the routes of all namespaces.
	Login api.Key
	// OwnHosts are names by which callers reach the installation itself.
	OwnHosts []string
}

// Check refuses a valid object that would reach beyond the user's namespaces. Old is the stored one, or nil.
func (g Guard) Check(obj, old api.Object) error {
	if old == nil {
		old = api.KindOf(obj).New()
	}
	err := cmp.Or(checkMetadata(obj, old), g.checkLinks(obj, old), g.checkSpec(obj, old))
	if err != nil {
		return fmt.Errorf("store %s %q: %w", api.KindOf(obj).Noun(), obj.GetName(), err)
	}
	return nil
}

func forAdmins(field string) error { return fmt.Errorf("only an admin may set %s", field) }

func same(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }

func (g Guard) checkLinks(obj, old api.Object) error {
	granted := api.Links(old)
	for _, link := range api.Links(obj) {
		key := link.Key(link.Kind)
		isGranted := func(other api.Link) bool {
			return other.Key(other.Kind) == key && kubeletReads(old, other) == kubeletReads(obj, link)
		}
		switch {
		case slices.ContainsFunc(granted, isGranted):
		case !g.User.Allows(key.Namespace):
			return fmt.Errorf("%s names the %s %q of namespace %q", link.Field, key.Kind.Noun(), key.Name, key.Namespace)
		case key == g.Login:
			return fmt.Errorf("%s names the secret of the router's login", link.Field)
		case key.Kind == api.KindSecret && kubeletReads(obj, link) && g.After(key) == nil:
			// It may be one that the API hides, such as a service account's token.
			return fmt.Errorf("%s names secret %q, which must be created first", link.Field, key.Name)
		}
	}
	return nil
}

// kubeletReads reports whether a pod could get a Secret that Fission itself has not found.
func kubeletReads(obj api.Object, link api.Link) bool {
	spec := functionSpecOf(obj)
	return link.InPod || link.Optional && spec != nil && spec.Executor() != api.PoolManager
}

func functionSpecOf(obj api.Object) *api.FunctionSpec {
	switch obj := obj.(type) {
	case *api.Function:
		return &obj.Spec
	case *api.FunctionRevision:
		return &obj.Spec.Function
	}
	return nil
}

func (g Guard) checkSpec(obj, old api.Object) error {
	switch obj := obj.(type) {
	case *api.Environment:
		return checkEnvironment("spec", &obj.Spec, &old.(*api.Environment).Spec)
	case *api.Package:
		return checkPackage("spec", &obj.Spec, &old.(*api.Package).Spec)
	case *api.Function:
		return cmp.Or(checkFunction("spec", &obj.Spec, &old.(*api.Function).Spec), g.checkTool(obj))
	case *api.FunctionRevision:
		return g.checkRevision(obj, old.(*api.FunctionRevision))
	case *api.HTTPTrigger:
		return g.checkRoute(obj, old.(*api.HTTPTrigger))
	case *api.KubernetesWatchTrigger:
		if !g.User.Allows(obj.Spec.Namespace) && !same(obj.Spec, old.(*api.KubernetesWatchTrigger).Spec) {
			return fmt.Errorf("it would watch namespace %q", obj.Spec.Namespace)
		}
	}
	return nil
}

// checkEnvironment takes a pod with its image as one, so that no other program gets what an admin has given to one.
func checkEnvironment(path string, spec, old *api.EnvironmentSpec) (err error) {
	if runtime := spec.Runtime; !same(runtime, old.Runtime) {
		err = cmp.Or(checkPod(path+".runtime.podspec", runtime.PodSpec),
			checkContainer(path+".runtime.container", runtime.Container))
	}
	if builder := spec.Builder; !same(builder, old.Builder) {
		err = cmp.Or(err, checkPod(path+".builder.podspec", builder.PodSpec),
			checkContainer(path+".builder.container", builder.Container))
	}
	return err
}

func checkPackage(path string, spec, old *api.PackageSpec) error {
	if spec.DebugSource != "" && spec.DebugSource != old.DebugSource {
		return forAdmins(path + ".debugSource")
	}
	return nil
}

func checkFunction(path string, spec, old *api.FunctionSpec) error {
	switch {
	case spec.Debug != api.Debug{} && spec.Debug != old.Debug:
		return forAdmins(path + ".debug, which opens a port and a folder of the server")
	case same(spec.PodSpec, old.PodSpec):
		return nil
	}
	return checkPod(path+".podspec", spec.PodSpec)
}

// checkRevision matters because a revision can be pinned and so run, without its function or its package.
func (g Guard) checkRevision(revision, old *api.FunctionRevision) error {
	spec := &revision.Spec
	for _, named := range []api.Reference{spec.Function.Package.PackageRef.Reference, spec.Package.Environment} {
		if named.Namespace != "" && !g.User.Allows(named.Namespace) && !same(*spec, old.Spec) {
			return fmt.Errorf("its package is of namespace %q", named.Namespace)
		}
	}
	err := cmp.Or(checkFunction("spec.function", &spec.Function, &old.Spec.Function),
		checkPackage("spec.package", &spec.Package, &old.Spec.Package))
	if err != nil || revision.Annotations[api.ServingAnnotation] == old.Annotations[api.ServingAnnotation] {
		return err
	}
	// The executor runs the revision in the environment that this annotation holds.
	served := &api.Environment{Spec: servedEnvironment(revision)}
	served.Namespace = revision.Namespace
	if !g.User.Allows(spec.Function.Environment.Namespace) && !same(served.Spec, api.EnvironmentSpec{}) {
		return forAdmins("the annotation " + api.ServingAnnotation)
	}
	return cmp.Or(checkEnvironment(api.ServingAnnotation, &served.Spec, &api.EnvironmentSpec{}),
		g.checkLinks(served, &api.Environment{}))
}

func servedEnvironment(revision *api.FunctionRevision) api.EnvironmentSpec {
	var record struct {
		Environment api.EnvironmentSpec `json:"environment"`
	}
	// As in the executor, what has been decoded before an error counts.
	_ = json.Unmarshal([]byte(revision.Annotations[api.ServingAnnotation]), &record)
	return record.Environment
}

func (g Guard) checkTool(fn *api.Function) error {
	if fn.Spec.Tool == nil {
		return nil
	}
	for _, other := range store.All[*api.Function](g.Cache) {
		if other.ToolName() == fn.ToolName() && !g.User.Allows(other.Namespace) {
			return fmt.Errorf("another namespace has the MCP tool %q; choose another --tool-name", fn.ToolName())
		}
	}
	return nil
}
