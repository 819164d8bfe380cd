// Package serverless reads the files in which projects describe themselves to other platforms: serverless.yml, SAM's
// template, and wrangler's file. It says what they ask for in our terms, and lists the rest.
package serverless

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// Project is what one file asks for.
type Project struct {
	// File is the file's name.
	File      string
	Functions []*Function
	// Skipped lists what is not deployed, each by its place in the file, and perhaps with the reason.
	Skipped []string
}

// Function is one function, or one site.
type Function struct {
	// Name is "" if the function is the project.
	Name string
	// Dir is the code's folder, from the file's.
	Dir        string
	Language   api.Builtin
	Entrypoint string
	Kind       api.FunctionKind
	Site       *api.Site
	// Exclude has globs for files that a site must not serve.
	Exclude   []string
	Variables map[string]string
	// Timeout is in seconds, or zero.
	Timeout int
	Routes  []*Route
	Timers  []api.TimeTriggerSpec
}

// Route is a way to a function.
type Route struct {
	// Path is a template from the project's own root or, with Prefix, the start of any path.
	Path               string
	Prefix, KeepPrefix bool
	Methods            []string
	CORS               *api.CORS
	// Access is what the file demands, where we can check that too.
	Access api.Access
	// Guard names a protection that we cannot reproduce. The route must need some other credential in its place.
	Guard string

	// ownURL marks a function's own address, which has no place among the project's paths yet.
	ownURL bool
}

// String is as in "GET /items/{id}".
func (r *Route) String() string {
	if r.Prefix {
		return r.Methods[0] + " " + r.Path + "/*"
	}
	return r.Methods[0] + " " + r.Path
}

// Read returns nil for a folder that has no such file. Stage may be "".
func Read(dir, stage string) (*Project, error) {
	for _, format := range []struct {
		names string
		read  func(p *Project, dir, stage string) (recognised bool, _ error)
	}{
		{"serverless.yml serverless.yaml serverless.json", (*Project).readServerless},
		{"template.yaml template.yml template.json", (*Project).readSAM},
		{"wrangler.json wrangler.jsonc wrangler.toml", (*Project).readWrangler},
	} {
		for name := range strings.FieldsSeq(format.names) {
			if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
				continue
			}
			p := &Project{File: name}
			if recognised, err := format.read(p, dir, stage); err != nil {
				return nil, fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
			} else if recognised {
				return p, p.finish()
			}
		}
	}
	return nil, nil
}

func (p *Project) skip(place, why string) {
	p.Skipped = append(p.Skipped, place+" ("+why+")")
}

func (p *Project) finish() error {
	if len(p.Functions) == 0 {
		return fmt.Errorf("%s has no function that can run here. It has:\n  %s\n"+
			"To deploy the folder as one app, give --entrypoint or --command", p.File, strings.Join(p.Skipped, "\n  "))
	}
	var routes []*Route
	for _, fn := range p.Functions {
		routes = append(routes, fn.Routes...)
	}
	for _, fn := range p.Functions {
		for _, route := range fn.Routes {
			if route.ownURL && len(routes) > 1 {
				route.Path = "/" + fn.Name
			}
			narrow(route, routes)
		}
	}
	slices.Sort(p.Skipped)
	p.Skipped = slices.Compact(p.Skipped)
	return nil
}

// narrow takes from a route for any method those that another has for the same paths, as API Gateway prefers that one.
func narrow(route *Route, all []*Route) {
	if route.Methods[0] != api.AnyMethod || route.Prefix {
		return
	}
	methods := []string{
		http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions,
	}
	count, pattern := len(methods), (&api.HTTPTriggerSpec{RelativeURL: route.Path}).Pattern()
	for _, other := range all {
		if len(other.Methods) == 1 && !other.Prefix && (&api.HTTPTriggerSpec{RelativeURL: other.Path}).Pattern() == pattern {
			methods = slices.DeleteFunc(methods, func(method string) bool { return method == other.Methods[0] })
		}
	}
	if len(methods) < count && len(methods) > 0 {
		route.Methods = methods
	}
}

// newRoute takes a method and a path as API Gateway writes them.
func newRoute(method, path string) *Route {
	method = strings.ToUpper(method)
	if method == "*" || method == "" {
		method = api.AnyMethod
	}
	if path == "*" || path == "$default" {
		return &Route{Methods: []string{method}, Prefix: true}
	}
	path = regexp.MustCompile(`\{([^{}]+)\+\}`).ReplaceAllString(path, "{$1:.+}")
	return &Route{Methods: []string{method}, Path: "/" + strings.Trim(path, "/")}
}

// addRoute leaves out one whose events would have another format than the function's others.
func (p *Project) addRoute(fn *Function, place string, route *Route, kind api.FunctionKind) {
	if len(fn.Routes) > 0 && fn.Kind != kind {
		p.skip(place, "a function gets events of one version, and its other routes have the other")
		return
	}
	sample := &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{RelativeURL: "/", CORS: route.CORS}}
	if route.CORS != nil && !isValid(sample) {
		p.skip(place+", its CORS settings", "they are not valid here")
		route.CORS = nil
	}
	if route.Guard != "" { // A token alone may not be enough.
		route.Access = api.Access{}
	}
	fn.Kind, fn.Routes = kind, append(fn.Routes, route)
}

// isValid fills in what any trigger needs.
func isValid(trigger api.Object) bool {
	trigger.SetName("sample")
	trigger.SetNamespace("default")
	api.FunctionReferenceOf(trigger).Name = "sample"
	api.Default(trigger)
	return api.Validate(trigger) == nil
}

// checkTokens has a route admit what a JWT authorizer would, and otherwise closes it.
func (p *Project) checkTokens(route *Route, name string, issuer, audiences, scopes node) {
	access := api.Access{OIDCIssuer: issuer.text(), OIDCAudience: audiences.first().text()}
	known := access.OIDCIssuer != "" && access.OIDCAudience != ""
	if scopes.exists() {
		access.OIDCClaims = map[string][]string{"scope": scopes.texts()}
		known = known && len(scopes.texts()) > 0
	}
	sample := &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{RelativeURL: "/", Access: access}}
	if !known || access.CheckIssuer() != nil || !isValid(sample) {
		route.Guard = "the authorizer " + name
		return
	}
	route.Access = access
	if len(audiences.items()) > 1 {
		p.skip(audiences.place, "only the first is admitted")
	}
}

// newLambda returns nil, and says why, for a function that no built-in runtime can run.
func (p *Project) newLambda(place, name string, runtime, handler node) *Function {
	fn := &Function{
		Name: name, Dir: ".", Entrypoint: strings.TrimPrefix(handler.text(), "./"), Kind: api.Lambda,
		Variables: map[string]string{},
	}
	switch {
	case fn.Entrypoint == "":
		p.skip(place, "it names no handler")
		return nil
	case strings.HasPrefix(runtime.text(), "nodejs"):
		fn.Language = api.Node
	case strings.HasPrefix(runtime.text(), "python"):
		fn.Language = api.Python
	default:
		p.skip(place, fmt.Sprintf("its runtime is %q, and only handlers for Node and Python run here", runtime.text()))
		return nil
	}
	p.Functions = append(p.Functions, fn)
	return fn
}

// setVariables leaves out those whose values only the other platform knows.
func (p *Project) setVariables(fn *Function, variables node) {
	for name, value := range variables.fields() {
		delete(fn.Variables, name)
		if text, known := value.value.(string); known {
			fn.Variables[name] = text
		} else if value.exists() {
			p.skip(value.place, "its value is not known here; give it with --env-var or --env-file")
		}
	}
	if _, isMap := variables.value.(map[string]any); variables.exists() && !isMap {
		p.skip(variables.place, "its value is not known here")
	}
}

func (p *Project) setTimeout(fn *Function, timeout node) {
	count, err := strconv.Atoi(timeout.text())
	if err == nil && count > 0 {
		fn.Timeout = count
	} else if timeout.exists() {
		p.skip(timeout.place, "it is no number of seconds")
	}
}

func seconds(count node) string {
	if count.text() == "" {
		return ""
	}
	return count.text() + "s"
}
