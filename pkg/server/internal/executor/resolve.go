package executor

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/executor/variables"
	"fission.local/fission/pkg/server/internal/storage/oci"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// resolver reads from the cache what functions should run. It changes nothing.
type resolver struct{ Config }

// resolution is one version of a function, or why there is none.
type resolution struct {
	// object is nil if there is no such function, or no such pinned revision.
	object *api.Function
	source
	// load is nil if the function cannot run as things stand, and blocked then says why.
	load    *driver.Load
	blocked *rollout.Cause
	builtin api.Builtin
	// release identifies the source if it has a release command.
	release string
	// unpinned is set for a revision that is served only because it was exposed.
	unpinned bool
	// reads holds the environment, Secrets and ConfigMaps of the load, and copied names those that are
	// copies, or optional and absent.
	reads  map[api.Key]api.Object
	copied []api.Key
}

// source is the part of a version that a revision records. It points into the cache's objects.
type source struct {
	spec     *api.FunctionSpec
	code     *api.PackageSpec
	revision int // Zero until one is recorded.
}

// digest identifies the code and the settings that it is loaded with. It is "" for code that is not built.
func (s source) digest() string {
	if s.spec == nil {
		return ""
	}
	load := driver.Load{
		Function: &api.Function{Spec: *s.spec}, Environment: &api.Environment{},
		Code: s.code.Deployment, Directory: s.code.Directory,
	}
	return load.Digest()
}

func (r *resolution) version() string {
	if r.load == nil {
		return ""
	}
	return r.load.Version
}

func packageOf(fn *api.Function) api.Key {
	return keyOf(api.KindPackage, driver.Key(fn.Spec.Package.PackageRef.Reference))
}

func missing(kind api.Kind, reference api.Reference) *rollout.Cause {
	return rollout.Causef(string(kind)+"Missing",
		"%s %q does not exist in namespace %q; the function will start once it does",
		kind.Noun(), reference.Name, reference.Namespace)
}

// resolve returns the latest version of a function, or of a revision that is pinned or exposed.
func (rs resolver) resolve(key driver.Key, exposed bool, find lookup) resolution {
	cache := rs.Cache
	target, err := api.ParseTarget(key.Name)
	fn, _ := find(api.Key{Kind: api.KindFunction, Namespace: key.Namespace, Name: target.Function}).(*api.Function)
	if err != nil || fn == nil {
		return resolution{}
	}
	if target.Revision != 0 {
		pinned := store.Get[*api.FunctionRevision](cache, key.Namespace, target.RevisionName())
		if pinned == nil || !revision.Belongs(pinned, fn) || !exposed && !revision.Pinned(cache, pinned) {
			return resolution{}
		}
		if fn.Spec.KeepsData() || pinned.Spec.Function.KeepsData() {
			why := rollout.Causef("Unsupported", "only the revision that serves may run, as the function keeps its writes")
			return resolution{object: fn, blocked: why, unpinned: !revision.Pinned(cache, pinned)}
		}
		fn = withSpec(fn, pinned.Spec.Function)
		built := rs.build(key, fn, source{&fn.Spec, &pinned.Spec.Package, target.Revision}, find)
		built.unpinned = !revision.Pinned(cache, pinned)
		return built
	}
	switch pkg, _ := find(packageOf(fn)).(*api.Package); {
	case fn.Spec.Executor() != api.Container && pkg != nil && pkg.Deployable():
		latest := rs.build(key, fn, source{spec: &fn.Spec, code: &pkg.Spec}, find)
		if latest.load != nil && fn.Spec.Kind == api.App {
			latest.load.Saved = api.Origin{}.Next(fn, pkg).Save
		}
		return latest
	case fn.Spec.Executor() == api.Container || api.Validate(fn) != nil:
		return rs.build(key, fn, source{spec: &fn.Spec, code: &api.PackageSpec{}}, find)
	case pkg == nil:
		return resolution{object: fn, blocked: missing(api.KindPackage, fn.Spec.Package.PackageRef.Reference)}
	case pkg.Status.BuildStatus.InProgress() && find(keyOf(api.KindEnvironment, driver.Key(fn.Spec.Environment))) == nil:
		return resolution{object: fn, blocked: missing(api.KindEnvironment, fn.Spec.Environment)}
	case pkg.Status.BuildStatus.InProgress():
		return resolution{object: fn, blocked: rollout.Causef(api.ReasonBuilding, "package %q is being built", pkg.Name)}
	default:
		log := strings.TrimSpace(pkg.Status.BuildLog)
		why := rollout.Causef(api.ReasonBuildFailed, "the build of package %q failed:\n%s",
			pkg.Name, log[max(len(log)-2000, 0):])
		return resolution{object: fn, blocked: why}
	}
}

func withSpec(fn *api.Function, spec api.FunctionSpec) *api.Function {
	return &api.Function{TypeMeta: fn.TypeMeta, ObjectMeta: fn.ObjectMeta, Spec: spec}
}

// lookup finds an object, or returns nil.
type lookup func(api.Key) api.Object

// build gathers all else that an instance with this source is loaded with.
func (rs resolver) build(key driver.Key, object *api.Function, from source, find lookup) resolution {
	if from.revision == 0 {
		from.revision = revision.Find(rs.Cache, object, *from.spec, *from.code)
	}
	fn, code := withScalingOf(object, from.spec), from.code
	r := resolution{object: object, source: from, reads: map[api.Key]api.Object{}, release: releaseOf(key, from)}
	archive := oci.Locate(code.Deployment, fn.Spec.Package.PackageRef.Namespace)
	load := &driver.Load{Key: key, Function: fn, Code: archive, Directory: code.Directory}
	r.blocked = rs.gather(load, func(key api.Key) api.Object {
		obj := find(key)
		if _, again := r.reads[key]; !again && (obj == nil || isCopy(obj)) {
			r.copied = append(r.copied, key)
		}
		// The copy of an environment keeps its own name where it needs a pool beside the original's.
		r.reads[key] = obj
		if isCopy(obj) && (key.Kind != api.KindEnvironment || !usesPool(load)) {
			obj = obj.DeepCopyObject().(api.Object)
			obj.SetName(key.Name)
		}
		return obj
	})
	if r.blocked != nil {
		return r
	}
	if load.Environment != nil {
		r.builtin = rs.Driver.Builtin(load.Environment)
	}
	if keepsData(load) {
		asOneInstance(&load.Function.Spec)
	}
	strategy := &fn.Spec.InvokeStrategy.ExecutionStrategy
	load.Autoscaled = !usesPool(load) && rs.Driver.Autoscales() &&
		(strategy.TargetCPUPercent > 0 || len(strategy.Metrics) > 0)
	load.RequestsPerInstance = requestsPerInstance(&fn.Spec, r.builtin)
	load.Version = load.Digest()
	nameCopies(load, r.reads)
	if r.builtin != "" && rs.Variables != nil {
		load.Function.Spec.Env = slices.Concat(rs.Variables(key.Namespace), load.Function.Spec.Env)
	}
	if fn.Spec.State != nil && rs.State != nil {
		load.State = rs.State(load.Function)
	}
	r.load = load
	return r
}

func (rs resolver) gather(load *driver.Load, find lookup) *rollout.Cause {
	spec := &load.Function.Spec
	if err := api.Validate(load.Function); err != nil {
		return rollout.Causef("Invalid", "%v", err)
	}
	if isSite(load) {
		return nil
	}
	if spec.Executor() != api.Container {
		load.Environment, _ = find(keyOf(api.KindEnvironment, driver.Key(spec.Environment))).(*api.Environment)
		if load.Environment == nil {
			return missing(api.KindEnvironment, spec.Environment)
		}
		if err := api.Validate(load.Environment); err != nil {
			return rollout.Causef("EnvironmentInvalid", "%v", err)
		}
	}
	if _, err := rs.Driver.Admit(load.Function, load.Environment); err != nil {
		return rollout.Causef("Unsupported", "%v", err)
	}
	resolved, problem := variables.Resolve(find, load.Function)
	if problem != nil {
		return rollout.Causef(problem.Reason, "%s", problem.Message)
	}
	load.Function = withSpec(load.Function, *spec) // The values are secret, so they go in a copy.
	load.Function.Spec.Env, load.Function.Spec.EnvFrom = resolved, nil
	var why *rollout.Cause
	if load.Secrets, why = lookUp[*corev1.Secret](find, spec.Secrets); why == nil {
		load.ConfigMaps, why = lookUp[*corev1.ConfigMap](find, spec.ConfigMaps)
	}
	return why
}

func lookUp[T api.Object](find lookup, references []api.Reference) (objects []T, _ *rollout.Cause) {
	var none T
	for _, reference := range references {
		obj := find(keyOf(api.KindOf(none), driver.Key(reference)))
		if obj == nil {
			return nil, missing(api.KindOf(none), reference)
		}
		objects = append(objects, obj.(T))
	}
	return objects, nil
}

func requestsPerInstance(spec *api.FunctionSpec, builtin api.Builtin) int {
	switch {
	case spec.OnceOnly:
		return 1
	case spec.RequestsPerPod > 0:
		return spec.RequestsPerPod
	case spec.Command == "" && (spec.Kind == api.Lambda || spec.Kind == api.LambdaV1):
		return 1 // Lambda runs one at a time, so handlers keep a request's state in globals.
	case builtin != "":
		return runtimes.Get(builtin).Requests
	case spec.Executor() == api.Container:
		return 100
	}
	return 1
}
