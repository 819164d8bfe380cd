package executor

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/revision"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/variables"
)

// resolver reads from the cache what functions should run. It changes nothing.
type resolver struct{ Config }

// resolution is what the store says that a function should run.
type resolution struct {
	// object is nil if there is no such function, or no such pinned revision.
	object *api.Function
	// load is nil if the function cannot run as things stand.
	load    *driver.Load
	builtin api.Builtin
	// note says why there is no load, or why it has older code.
	note *note
}

const reasonBuilding = "Building"

func missing(kind api.Kind, reference api.Reference) *note {
	return notef(string(kind)+"Missing",
		"%s %q does not exist in namespace %q; the function will start once it does",
		kind.Noun(), reference.Name, reference.Namespace)
}

func (rs resolver) resolve(key driver.Key) resolution {
	cache := rs.Cache
	target, err := api.ParseTarget(key.Name)
	fn := store.Get[*api.Function](cache, key.Namespace, target.Function)
	if err != nil || fn == nil {
		return resolution{}
	}
	if target.Revision != 0 {
		pinned := store.Get[*api.FunctionRevision](cache, key.Namespace, target.RevisionName())
		if pinned == nil || !revision.Pinned(cache, pinned) {
			return resolution{}
		}
		return rs.resolveCode(key, withSpec(fn, pinned.Spec.Function), pinned.Spec.Package)
	}
	if fn.Spec.Executor() == api.Container || api.Validate(fn) != nil {
		return rs.resolveCode(key, fn, api.PackageSpec{})
	}
	reference := fn.Spec.Package.PackageRef.Reference
	pkg := store.Get[*api.Package](cache, reference.Namespace, reference.Name)
	switch {
	case pkg == nil:
		return resolution{object: fn, note: missing(api.KindPackage, reference)}
	case pkg.Deployable():
		return rs.resolveCode(key, fn, pkg.Spec)
	}
	return rs.resolveUnbuilt(key, fn, pkg)
}

func withSpec(fn *api.Function, spec api.FunctionSpec) *api.Function {
	return &api.Function{TypeMeta: fn.TypeMeta, ObjectMeta: fn.ObjectMeta, Spec: spec}
}

// resolveUnbuilt keeps the last built code serving while a build runs, or after it has failed.
// That code keeps all that it reads, since new variables or secrets may suit only the new code.
// Scales, timeouts and resources apply at once.
func (rs resolver) resolveUnbuilt(key driver.Key, fn *api.Function, pkg *api.Package) resolution {
	why := notef(reasonBuilding, "package %q is being built", pkg.Name)
	if !pkg.Status.BuildStatus.InProgress() {
		log := strings.TrimSpace(pkg.Status.BuildLog)
		why = notef("BuildFailed", "the build of package %q failed:\n%s", pkg.Name, log[max(len(log)-2000, 0):])
	}
	spec, code := fn.Spec, pkg.Spec
	if last := revision.Latest(rs.Cache, fn); last != nil && !last.Spec.Package.Deployment.Empty() {
		built := &last.Spec.Function
		spec.Environment, spec.Package.FunctionName = built.Environment, built.Package.FunctionName
		spec.Kind, spec.Command = built.Kind, built.Command
		spec.Env, spec.EnvFrom = built.Env, built.EnvFrom
		spec.Secrets, spec.ConfigMaps = built.Secrets, built.ConfigMaps
		code = last.Spec.Package
	}
	if code.Deployment.Empty() {
		return resolution{object: fn, note: why}
	}
	r := rs.resolveCode(key, withSpec(fn, spec), code)
	if r.note == nil {
		r.note = notef(why.reason,
			"the last built code is serving, with the variables and secrets that it had, as %s", why.message)
	}
	return r
}

// resolveCode gathers all else that an instance with this code is loaded with.
func (rs resolver) resolveCode(key driver.Key, fn *api.Function, code api.PackageSpec) resolution {
	r, load := resolution{object: fn}, &driver.Load{Key: key, Function: fn, Code: code.Deployment, Directory: code.Directory}
	if r.note = rs.gather(load); r.note != nil {
		return r
	}
	if load.Environment != nil {
		r.builtin = rs.Driver.Builtin(load.Environment)
	}
	strategy := &fn.Spec.InvokeStrategy.ExecutionStrategy
	load.Autoscaled = fn.Spec.Executor() != api.PoolManager && rs.Driver.Autoscales() &&
		(strategy.TargetCPUPercent > 0 || len(strategy.Metrics) > 0)
	load.RequestsPerInstance = requestsPerInstance(&fn.Spec, r.builtin)
	load.Version = load.Digest()
	if r.builtin != "" && rs.Variables != nil {
		load.Function.Spec.Env = slices.Concat(rs.Variables(key.Namespace), load.Function.Spec.Env)
	}
	r.load = load
	return r
}

func (rs resolver) gather(load *driver.Load) *note {
	cache, spec := rs.Cache, &load.Function.Spec
	if err := api.Validate(load.Function); err != nil {
		return notef("Invalid", "%v", err)
	}
	if spec.Executor() != api.Container {
		load.Environment = store.Get[*api.Environment](cache, spec.Environment.Namespace, spec.Environment.Name)
		if load.Environment == nil {
			return missing(api.KindEnvironment, spec.Environment)
		}
		if err := api.Validate(load.Environment); err != nil {
			return notef("EnvironmentInvalid", "%v", err)
		}
	}
	if _, err := rs.Driver.Admit(load.Function, load.Environment); err != nil {
		return notef("Unsupported", "%v", err)
	}
	resolved, problem := variables.Resolve(cache.Lookup, load.Function)
	if problem != nil {
		return notef(problem.Reason, "%s", problem.Message)
	}
	load.Function = withSpec(load.Function, *spec) // The values are secret, so they go in a copy.
	load.Function.Spec.Env, load.Function.Spec.EnvFrom = resolved, nil
	var why *note
	if load.Secrets, why = lookUp[*corev1.Secret](cache, spec.Secrets); why == nil {
		load.ConfigMaps, why = lookUp[*corev1.ConfigMap](cache, spec.ConfigMaps)
	}
	return why
}

func lookUp[T api.Object](cache *store.Cache, references []api.Reference) (objects []T, _ *note) {
	var none T
	for _, reference := range references {
		obj := cache.Lookup(store.Key{Kind: api.KindOf(none), Namespace: reference.Namespace, Name: reference.Name})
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
	case builtin != "":
		return runtimes.Get(builtin).Requests
	case spec.Executor() == api.Container:
		return 100
	}
	return 1
}
