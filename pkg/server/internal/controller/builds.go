package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/variables"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// A build takes variables from the functions that use its package, and the package records which in BuiltFor. Any
// change that would make the two differ also asks for a build, so no command needs to know of this, and no function
// goes on to serve a bundle with another stage's values.

// buildNeed is what a package's functions ask of its build.
type buildNeed struct {
	target api.BuildTarget
	values buildvars.Values
	// incomplete is set while there is no function, or something that the answer depends on cannot be read.
	incomplete bool
}

// needOf reads only from the package's own namespace. Without logins, it opens the source only if it must.
func (c *Controller) needOf(ctx context.Context, ch *change, pkg *api.Package, logins bool) (need buildNeed) {
	users := slices.DeleteFunc(ch.usersAfter(api.KeyOf(pkg)), func(fn *api.Function) bool {
		return fn.Namespace != pkg.Namespace || api.Validate(fn) != nil
	})
	need.incomplete = len(users) == 0
	need.target.Site = len(users) > 0 && !slices.ContainsFunc(users, needsDependencies)
	var apps []buildvars.App
	opens := logins
	for _, fn := range users {
		env, problem := variables.Resolve(ch.after, fn)
		if problem != nil {
			need.incomplete = true
			env = slices.DeleteFunc(slices.Clone(fn.Spec.Env), func(v api.EnvVar) bool { return v.ValueFrom != nil })
		}
		opens = opens || slices.ContainsFunc(env, func(v api.EnvVar) bool { return buildvars.MayBePublic(v.Name) })
		apps = append(apps, buildvars.App{Env: env, BuildEnv: fn.Spec.BuildEnv})
	}
	var needs buildvars.Needs
	if opens {
		// What a URL without a checksum gives may differ from one look to the next.
		var file string
		if pkg.Spec.Source.SHA256() != "" {
			var err error
			file, err = c.Archives.Open(ctx, pkg.Spec.Source)
			need.incomplete = need.incomplete || err != nil
		}
		own := cmp.Or(pkg.Spec.BuildCommand, driver.BuiltinCommand) != driver.BuiltinCommand
		needs = buildvars.NeedsOf(file, own || file == "")
	}
	need.values = needs.Select(apps...)
	need.target.Variables = need.values.Digests()
	return need
}

// needsDependencies is false for a site that is served from a folder which the build makes.
func needsDependencies(fn *api.Function) bool {
	site := fn.Spec.Site
	return site == nil || path.Clean(site.Directory) == "." || fn.Spec.Release != "" || len(fn.Spec.Workers) > 0
}

func isBuilt(pkg *api.Package) bool {
	return pkg != nil && !pkg.Spec.Source.Empty() && pkg.Status.BuildStatus != api.BuildNone
}

// outdates reports whether a package must be built again. A result stays until it is known to be wrong.
func (n buildNeed) outdates(pkg *api.Package) bool {
	return !n.target.Equal(pkg.Spec.BuiltFor) && (!n.incomplete || !pkg.Deployable())
}

func (n buildNeed) askForBuild(pkg *api.Package) {
	pkg.Spec.BuiltFor, pkg.Status.BuildStatus, pkg.Status.BuildLog = n.target, api.BuildPending, ""
}

// packagesFor returns the packages whose builds may depend on an object, which may be nil.
func (ch *change) packagesFor(obj api.Object) (keys []api.Key) {
	switch obj := obj.(type) {
	case nil:
	case *api.Package:
		keys = append(keys, api.KeyOf(obj))
	case *api.Function:
		keys = append(keys, obj.Spec.Package.PackageRef.Key(api.KindPackage))
	default:
		if key := api.KeyOf(obj); key.Kind == api.KindSecret || key.Kind == api.KindConfigMap {
			for _, fn := range ch.usersAfter(key) {
				keys = append(keys, ch.packagesFor(fn)...)
			}
		}
	}
	return keys
}

// askForBuilds adds to a change the builds that it makes necessary. It needs the lock.
func (c *Controller) askForBuilds(ctx context.Context, ch *change) {
	if ch.dryRun || ch.refusal() != nil {
		return
	}
	settled := map[api.Key]bool{}
	for _, w := range ch.writes {
		if w.Action == api.Delete {
			continue
		}
		for _, key := range ch.packagesFor(w.Object) {
			pkg, _ := ch.after(key).(*api.Package)
			fn, _ := w.Object.(*api.Function)
			switch {
			case isBuilt(pkg) && !settled[key] && key.Namespace == w.key.Namespace:
				settled[key] = true
				c.askForBuild(ctx, ch, w, pkg)
			case pkg != nil && !isBuilt(pkg) && fn != nil && len(fn.Spec.BuildEnv) > 0:
				w.warnOnce("the build variables of function %q have no effect, as its code is not built", fn.Name)
			}
		}
	}
}

func (c *Controller) askForBuild(ctx context.Context, ch *change, cause *write, pkg *api.Package) {
	need := c.needOf(ctx, ch, pkg, false)
	if conflicts := need.values.Conflicts; len(conflicts) > 0 {
		cause.warnOnce("the build of package %q does not get %s, as its functions have different values; "+
			"give each a package of its own", pkg.Name, strings.Join(conflicts, ", "))
	}
	if !need.outdates(pkg) {
		return
	}
	if names := differingNames(pkg.Spec.BuiltFor.Variables, need.target.Variables); pkg.Deployable() && names != "" {
		cause.warnOnce("package %q is built again, as it was built with other values of %s", pkg.Name, names)
	}
	if ch.byKey[api.KeyOf(pkg)] == nil {
		pkg = pkg.DeepCopy()
		pkg.ResourceVersion = "" // Only its builder can write it meanwhile.
		ch.add(api.Update, shown(pkg))
		for _, fn := range ch.usersAfter(api.KeyOf(pkg)) {
			ch.rebuilt = append(ch.rebuilt, api.Reference{Namespace: fn.Namespace, Name: fn.Name})
		}
	}
	need.askForBuild(pkg)
}

// awaitRebuilt waits for the builds that a stored change has added. Its command waits for its own functions.
func (c *Controller) awaitRebuilt(ctx context.Context, ch *change) error {
	functions := slices.DeleteFunc(ch.rebuilt, func(name api.Reference) bool {
		return slices.Contains(ch.rollout.Functions, name)
	})
	if len(functions) == 0 {
		return nil
	}
	failures, err := c.Publisher.Await(ctx, functions, nil)
	if err != nil {
		return notYetServed(err)
	}
	if failures = slices.DeleteFunc(failures, api.RolloutFailure.AwaitsObject); len(failures) > 0 {
		return refusal(http.StatusFailedDependency, "NotLoaded", "the change is stored, but %v", describe(failures))
	}
	return nil
}

func differingNames(before, after map[string]string) string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	same := func(name string) bool { return before[name] == after[name] }
	return strings.Join(slices.DeleteFunc(slices.Compact(names), same), ", ")
}

// warnOnce allows for a proposal, which is checked twice.
func (w *write) warnOnce(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(w.Warnings, text) {
		w.Warnings = append(w.Warnings, text)
	}
}

// BuildVariables returns those for the build of a stored package, and what they make it a build for.
func (c *Controller) BuildVariables(ctx context.Context, pkg api.Key) (buildvars.Values, api.BuildTarget, error) {
	need, err := c.settleBuild(ctx, pkg, true)
	return need.values, need.target, err
}

// settleBuild asks for a build of a stored package that is outdated. It waits for a change that is being stored, whose
// packages come before its functions.
func (c *Controller) settleBuild(ctx context.Context, key api.Key, logins bool) (need buildNeed, _ error) {
	unlock, err := c.lock(ctx)
	if err != nil {
		return need, err
	}
	defer unlock()
	pkg, _ := c.Cache.Lookup(key).(*api.Package)
	if !isBuilt(pkg) {
		return need, nil
	}
	if need = c.needOf(ctx, c.emptyChange(), pkg, logins); !need.outdates(pkg) {
		return need, nil
	}
	pkg = pkg.DeepCopy()
	pkg.ResourceVersion = ""
	need.askForBuild(pkg)
	written, err := c.replace(ctx, pkg)
	if err != nil {
		return need, err
	}
	return need, c.Cache.Await(ctx, store.Wrote(written))
}

// RebuildOutdated does for writes that bypass the API what a change does for its own, until ctx ends. A package that
// has never had a variable is left alone until something about it changes, so that an upgrade builds nothing.
func (c *Controller) RebuildOutdated(ctx context.Context) {
	queue, stored := store.NewQueue(), c.emptyChange()
	for _, kind := range []api.Kind{api.KindFunction, api.KindSecret, api.KindConfigMap} {
		c.Cache.OnLaterChange(ctx, kind, func(old, latest api.Object) {
			before, _ := old.(*api.Function)
			if fn, ok := latest.(*api.Function); ok && before != nil && equality.Semantic.DeepEqual(before.Spec, fn.Spec) {
				return
			}
			for _, key := range stored.packagesFor(latest) {
				queue.Add(key)
			}
		})
	}
	for _, pkg := range store.All[*api.Package](c.Cache) {
		if !pkg.Spec.BuiltFor.Equal(api.BuildTarget{}) {
			queue.Add(api.KeyOf(pkg))
		}
	}
	queue.Run(ctx, 1, func(ctx context.Context, key api.Key) error {
		if pkg, _ := c.Cache.Lookup(key).(*api.Package); !isBuilt(pkg) {
			return nil
		}
		_, err := c.settleBuild(ctx, key, false)
		return err
	})
}
