package project

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// deployed is what an app is in a cluster, for its first specs to start from. Each part may be nil.
type deployed struct {
	function *api.Function
	route    *api.HTTPTrigger
	// A project of several parts has its routes, and the cluster from which each part reads its own function.
	routes  []*api.HTTPTrigger
	cluster *edit.Deployer
}

// KeepDeployed has the first specs of an opened app state all that it has in a cluster, if it is deployed there.
// They would otherwise take that away. A function only names its Secrets, so none of their values is read.
func (a *App) KeepDeployed(ctx context.Context, cluster edit.Deployer, specs edit.Deployer) error {
	live := App{Name: a.Name, deployer: cluster}
	if a.parts.stated != nil {
		all, err := live.listLive(ctx)
		if err != nil {
			return err
		}
		a.deployed.routes, a.deployed.cluster = all.routes, &cluster
	}
	route, err := live.ownRoute(ctx, a.routeName())
	if err != nil {
		return err
	}
	if route.Spec.Path() != "" {
		a.deployed.route = &api.HTTPTrigger{ObjectMeta: usersMeta(route), Spec: route.Spec}
	}
	if _, stated, err := lookUp[*api.Function](ctx, specs, a.Name); stated || err != nil {
		return err
	}
	fn, _, err := lookUp[*api.Function](ctx, cluster, a.Name)
	if err != nil || !a.owner().Owns(fn) {
		return err
	}
	fn.Spec.EnvFileVersion = ""
	a.deployed.function = &api.Function{ObjectMeta: usersMeta(fn), Spec: fn.Spec}
	live.languages = a.languages
	switch environment := fn.Spec.Environment; {
	case a.Environment != "" || !live.suits(ctx, environment):
	case slices.Contains(a.languages, api.Builtin(environment.Name)):
		a.languages = []api.Builtin{api.Builtin(environment.Name)} // The specs then state the environment too.
	default:
		a.Environment = environment.Name
	}
	return nil
}

// routeNamed returns a copy of a project's route, or nil.
func (d deployed) routeNamed(name string) *api.HTTPTrigger {
	at := slices.IndexFunc(d.routes, func(route *api.HTTPTrigger) bool { return route.Name == name })
	if at < 0 {
		return nil
	}
	route := d.routes[at].DeepCopy()
	return &api.HTTPTrigger{ObjectMeta: usersMeta(route), Spec: route.Spec}
}

// usersMeta leaves out the marks that belong to one cluster's copy of an object.
func usersMeta(obj api.Object) metav1.ObjectMeta {
	meta := statedMeta(obj.GetName(), obj)
	specdir.Unmark(meta.Annotations)
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "fission.io/") && key != detectedAnnotation && key != statedAnnotation
	})
	return meta
}

// noteKept names the plain variables that were taken from the cluster, as specs are often committed.
func (a *App) noteKept(stated *api.Function) {
	if a.deployed.function == nil {
		return
	}
	a.deployer.IO.Notef("The specs keep the settings that %s has in the cluster", a.Name)
	var names []string
	for _, variable := range stated.Spec.Env {
		if variable.ValueFrom == nil && slices.Contains(a.deployed.function.Spec.Env, variable) {
			names = append(names, variable.Name)
		}
	}
	if len(names) > 0 {
		a.deployer.IO.Warnf("the specs hold the values of %s; move any that is secret to --env-file before you commit them",
			strings.Join(names, ", "))
	}
}
