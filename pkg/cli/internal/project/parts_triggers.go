package project

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/serverless"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// statedRoute is a route's statedAnnotation.
type statedRoute struct {
	// BasePath is the prefix of the whole project.
	BasePath   string     `json:"basePath,omitempty"`
	KeepPrefix bool       `json:"keepPrefix,omitempty"`
	CORS       *api.CORS  `json:"cors,omitempty"`
	Access     api.Access `json:"access,omitzero"`
	// Closed is set if the route has API keys only because nothing else stands in for the file's protection.
	Closed bool `json:"closed,omitempty"`
}

// liveParts is what earlier deploys of a project have made.
type liveParts struct {
	functions []*api.Function
	routes    []*api.HTTPTrigger
	timers    []*api.TimeTrigger
}

func (a *App) listLive(ctx context.Context) (live liveParts, err error) {
	if !a.deployer.To.Live() {
		return live, nil
	}
	if live.functions, err = listOwn[*api.Function](ctx, a); err != nil {
		return live, err
	}
	if live.routes, err = listOwn[*api.HTTPTrigger](ctx, a); err != nil {
		return live, err
	}
	live.routes = slices.DeleteFunc(live.routes, func(route *api.HTTPTrigger) bool {
		return !isPart(route) && route.Name != a.routeName()
	})
	live.timers, err = listOwn[*api.TimeTrigger](ctx, a)
	return live, err
}

func listOwn[T api.Object](ctx context.Context, a *App) ([]T, error) {
	client, err := a.deployer.Client(ctx)
	if err != nil {
		return nil, err
	}
	all, err := api.Of[T](client).List(ctx, a.deployer.Namespace())
	return slices.DeleteFunc(all, func(obj T) bool { return specdir.DeploymentOf(obj) != a.owner() }), err
}

// projectAddress has a Prefix that is "" or has no last slash.
func (a *App) projectAddress(routes []*api.HTTPTrigger) Address {
	address := a.Router.defaultAddress(a.Name)
	if len(routes) > 0 {
		address = Address{routes[0].Spec.Host, recordOf[statedRoute](routes[0]).BasePath}
		if !isPart(routes[0]) {
			address.Prefix = routes[0].Spec.Prefix
		}
	}
	switch given := (a.Address != Address{}); {
	case a.Stage.Name != "" && (given || len(routes) == 0):
		address = Address{cmp.Or(a.Address.Host, a.Stage.Host(a.Name)), a.Address.Prefix}
	case a.Stage.StatesHost():
		address.Host = a.Stage.Host(a.Name)
	case given:
		address = a.Address
	}
	address.Prefix = strings.TrimSuffix("/"+strings.Trim(address.Prefix, "/"), "/")
	return address
}

// triggerName depends on what a trigger takes, so that another function can take it over.
func (a *App) triggerName(words, identity string) string {
	return fmt.Sprintf("%s-%.6s", specdir.Label(fmt.Sprintf("%.56s", a.Name+"-"+words), ""), digestOf(a.Name+" "+identity))
}

func (a *App) addTriggers(
	ctx context.Context, w *whole, function string, fn *serverless.Function, address Address, live liveParts,
) error {
	for _, stated := range fn.Routes {
		route, err := a.routeOfPart(ctx, stated, address, live.routes)
		if err != nil {
			return err
		}
		if route.Spec.FunctionReference.Name != function {
			route.Spec.FunctionReference = api.FunctionReference{Name: function}
		}
		route.ObjectMeta = edit.MarkFor(route.ObjectMeta, function)
		w.triggers = append(w.triggers, route)
		if recordOf[statedRoute](route).Closed {
			w.warnings = append(w.warnings, fmt.Sprintf("%s is protected by %s in %s. Here it admits only the keys "+
				"in secret %[4]q, and nobody without that: fission secret create %[4]s -n %[5]s --from-literal CALLER=KEY",
				stated, stated.Guard, a.parts.stated.File, route.Spec.Access.APIKeys, a.deployer.Namespace()))
		}
	}
	for _, stated := range fn.Timers {
		name := a.triggerName(fn.Name+"-timer", fmt.Sprintln(fn.Name, stated.Cron, stated.TimeZone, stated.Subpath))
		existing, _, err := lookUp[*api.TimeTrigger](ctx, a.deployer, name)
		if err != nil {
			return err
		}
		stated.FunctionReference, stated.SkipMissed = api.FunctionReference{Name: function}, existing.Spec.SkipMissed
		timer := &api.TimeTrigger{ObjectMeta: edit.MarkFor(statedMeta(name, existing), function), Spec: stated}
		w.triggers = append(w.triggers, timer)
	}
	return nil
}

func (a *App) routeOfPart(
	ctx context.Context, stated *serverless.Route, address Address, others []*api.HTTPTrigger,
) (*api.HTTPTrigger, error) {
	name := a.triggerName(stated.String(), stated.String())
	if stated.Prefix && stated.Path == "" && stated.Methods[0] == api.AnyMethod {
		name = a.routeName()
	}
	existing, found, err := lookUp[*api.HTTPTrigger](ctx, a.deployer, name)
	if err != nil {
		return nil, err
	} else if found && a.deployer.To.Live() && specdir.DeploymentOf(existing) != a.owner() {
		return nil, fmt.Errorf("route %q exists, and is not this app's\nGive the app another name with --name", name)
	}
	if kept := a.deployed.routeNamed(name); kept != nil && !found {
		existing, found = kept, true
	}
	route := &api.HTTPTrigger{ObjectMeta: statedMeta(name, existing), Spec: existing.Spec}
	spec, last := &route.Spec, recordOf[statedRoute](existing)
	spec.Host, spec.Methods, spec.Method = address.Host, stated.Methods, ""
	spec.Prefix, spec.RelativeURL = "", address.Prefix+stated.Path
	if stated.Prefix {
		spec.Prefix, spec.RelativeURL = cmp.Or(spec.RelativeURL, "/"), ""
	}
	if !found {
		takeSharedSettings(spec, others)
	}
	if stated.KeepPrefix && address.Prefix != "" {
		return nil, fmt.Errorf("the server's routes begin with %s, which they cannot under %s\n"+
			"Give the project a host of its own with --host", stated.Path, address.Prefix)
	}
	record := statedRoute{
		BasePath: address.Prefix, KeepPrefix: stated.KeepPrefix, CORS: stated.CORS, Access: stated.Access,
	}
	if record.KeepPrefix != last.KeepPrefix {
		spec.KeepPrefix = stated.KeepPrefix
	}
	if !equality.Semantic.DeepEqual(stated.CORS, last.CORS) {
		spec.CORS = stated.CORS.DeepCopy()
	}
	// A protection that the file has lost stays until a command says that the route is public.
	wasClosed := last.Closed && spec.Access.APIKeys == a.keysSecret() && spec.Access.OIDCIssuer == ""
	if stated.Guard != "" && (wasClosed || last.Access.NeedsCredential()) {
		setCredential(&spec.Access, api.Access{})
	} else if stated.Access.NeedsCredential() && !equality.Semantic.DeepEqual(stated.Access, last.Access) {
		setCredential(&spec.Access, stated.Access)
	}
	if a.EditRoute != nil {
		if err := a.EditRoute(route); err != nil {
			return nil, err
		}
	}
	// No flag opens what the file protects, as a flag is for all its routes.
	if stated.Guard != "" && !spec.Access.NeedsCredential() {
		setCredential(&spec.Access, api.Access{APIKeys: a.keysSecret()})
		record.Closed = true
	} else if stated.Access.NeedsCredential() && !spec.Access.NeedsCredential() {
		setCredential(&spec.Access, stated.Access)
	}
	setRecord(route, record)
	return route, nil
}

func (a *App) keysSecret() string { return a.Name + "-keys" }

func setCredential(access *api.Access, to api.Access) {
	to.RateLimit = access.RateLimit
	*access = *to.DeepCopy()
}

// takeSharedSettings gives a new route what earlier flags have given to all of the project's routes, and the checks of
// one whose requests it takes over.
func takeSharedSettings(spec *api.HTTPTriggerSpec, others []*api.HTTPTrigger) {
	all := func(holds func(other *api.HTTPTriggerSpec) bool) bool {
		return !slices.ContainsFunc(others, func(other *api.HTTPTrigger) bool { return !holds(&other.Spec) })
	}
	allProtected := all(func(other *api.HTTPTriggerSpec) bool { return other.Access.NeedsCredential() })
	for _, route := range others {
		sample, record := route.Spec.DeepCopy(), recordOf[statedRoute](route)
		record.Access.RateLimit = sample.Access.RateLimit
		byFlags := !record.Closed && !equality.Semantic.DeepEqual(sample.Access, record.Access)
		// A stage's or a flag's new address moves all routes alike.
		sample.Host = spec.Host
		if sample.Access.NeedsCredential() && (allProtected && byFlags || sample.Overlaps(spec)) {
			setCredential(&spec.Access, sample.Access)
		}
	}
	if len(others) == 0 {
		return
	}
	first := others[0].Spec.DeepCopy()
	if all(func(other *api.HTTPTriggerSpec) bool { return other.Access.RateLimit == first.Access.RateLimit }) {
		spec.Access.RateLimit = first.Access.RateLimit
	}
	if all(func(other *api.HTTPTriggerSpec) bool { return other.InvocationMode == first.InvocationMode }) {
		spec.InvocationMode = first.InvocationMode
	}
	if recordOf[statedRoute](others[0]).CORS == nil &&
		all(func(other *api.HTTPTriggerSpec) bool { return equality.Semantic.DeepEqual(other.CORS, first.CORS) }) {
		spec.CORS = first.CORS
	}
}

func (a *App) mayHaveTicks(ctx context.Context, timer *api.TimeTrigger) bool {
	client, err := a.deployer.Client(ctx)
	if err != nil {
		return true
	}
	unfinished := []api.CallState{api.CallWaiting, api.CallPaused}
	filter := api.CallFilter{Namespace: timer.Namespace, Timer: timer.Name, States: unfinished}
	ticks, err := client.ListCalls(ctx, filter, 1)
	return err != nil || len(ticks) > 0
}

// findDropped spares a timer with a tick that has yet to run, and a protected route that nothing replaces, since a
// broader one could serve its paths.
func (a *App) findDropped(ctx context.Context, w *whole, live liveParts) {
	isStated := func(obj api.Object) bool {
		return slices.ContainsFunc(w.triggers, func(other api.Object) bool {
			return api.KindOf(other) == api.KindOf(obj) && other.GetName() == obj.GetName()
		})
	}
	stays := func(obj api.Object, command string) {
		w.warnings = append(w.warnings, fmt.Sprintf("%s %q is no longer in %s, but stays; remove it with: "+
			"fission %s delete %[2]s -n %[5]s", api.KindOf(obj).Noun(), obj.GetName(), a.parts.stated.File, command,
			obj.GetNamespace()))
	}
	for _, route := range live.routes {
		isReplaced := slices.ContainsFunc(w.triggers, func(obj api.Object) bool {
			other, isRoute := obj.(*api.HTTPTrigger)
			return isRoute && other.Spec.Access.NeedsCredential() && other.Spec.Overlaps(&route.Spec)
		})
		switch {
		case isStated(route):
		case route.Spec.Access.NeedsCredential() && !isReplaced:
			stays(route, "route")
		default:
			w.dropped = append(w.dropped, route)
		}
	}
	for _, timer := range live.timers {
		switch {
		case isStated(timer):
		case a.mayHaveTicks(ctx, timer):
			stays(timer, "timer")
		default:
			w.dropped = append(w.dropped, timer)
		}
	}
	for _, fn := range live.functions {
		if a.parts.apps[fn.Name] == nil {
			stays(fn, "fn")
		}
	}
}
