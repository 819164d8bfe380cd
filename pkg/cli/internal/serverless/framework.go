package serverless

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// service is a serverless.yml that is being read.
type service struct {
	*Project
	provider node
	// restGuard and guard are the protections of all REST routes, and of all routes.
	restGuard, guard string
}

func (p *Project) readServerless(dir, stage string) (recognised bool, _ error) {
	root, err := readYAML(filepath.Join(dir, p.File))
	if err != nil {
		return false, err
	}
	r := &resolver{root: root, dir: dir, stage: stage, left: maxValues}
	document := newDocument(r.resolve(root))
	if r.left < 0 {
		return false, errTooLarge
	}
	s := service{Project: p, provider: document.get("provider")}
	if !s.provider.get("name").is("aws") || !document.get("functions").exists() {
		return false, nil
	}
	// These only name the service, or hold values for the rest.
	document.ignore("service", "frameworkVersion", "org", "app", "custom", "params", "configValidationMode")
	s.provider.ignore("stage", "region")
	s.findGuards(document)
	for _, functions := range document.get("functions").items() {
		if _, isUnknown := functions.value.(unknown); isUnknown {
			p.skip(functions.place, "its value is not known here")
		}
		for name, function := range functions.fields() {
			if fn := s.readFunction(name, function); fn != nil {
				region, _ := r.own("provider.region").(string)
				setDefault(fn.Variables, region, "AWS_REGION", "AWS_DEFAULT_REGION")
				serveWSGI(fn, document.peek("custom", "wsgi", "app").text())
			}
		}
	}
	p.Skipped = append(p.Skipped, document.unread()...)
	return true, nil
}

// serveWSGI runs the app itself in place of the handler that the plugin serverless-wsgi would write for it.
func serveWSGI(fn *Function, app string) {
	isPlugins := fn.Entrypoint == "wsgi_handler.handler" || fn.Entrypoint == "wsgi.handler"
	// An app learns the path only from a route with a prefix.
	anyPath := regexp.MustCompile(`^/\{\w+:\.\+\}$`)
	hidesPath := func(r *Route) bool { return !r.Prefix && r.Path != "/" && !anyPath.MatchString(r.Path) }
	if fn.Language != api.Python || !isPlugins || app == "" || slices.ContainsFunc(fn.Routes, hidesPath) {
		return
	}
	fn.Entrypoint, fn.Kind = app, api.App
	for _, route := range fn.Routes {
		if anyPath.MatchString(route.Path) {
			route.Path, route.Prefix = "", true
		}
	}
}

func setDefault(variables map[string]string, value string, names ...string) {
	for _, name := range names {
		if _, set := variables[name]; !set && value != "" {
			variables[name] = value
		}
	}
}

func (s *service) findGuards(document node) {
	switch endpoint := s.provider.peek("endpointType"); {
	case endpoint.exists() && !endpoint.is("edge") && !endpoint.is("regional"):
		s.restGuard = "a private endpoint"
	case s.provider.peek("apiGateway", "resourcePolicy").exists(), s.provider.peek("resourcePolicy").exists():
		s.restGuard = "a resource policy"
	case s.provider.peek("apiGateway", "restApiId").exists():
		s.restGuard = "an API that is defined elsewhere"
	}
	// Raw CloudFormation can add a protection to any route.
	resources := fmt.Sprint(document.peek("resources").value)
	for _, word := range []string{"AuthorizationType", "AuthorizerId", "ApiKeyRequired"} {
		if strings.Contains(resources, word) {
			s.guard = "the " + word + " under resources"
		}
	}
}

func (s *service) readFunction(name string, function node) *Function {
	runtime := function.get("runtime").or(s.provider.get("runtime")).or(node{value: "nodejs"})
	fn := s.newLambda(function.place, name, runtime, function.get("handler"))
	if fn == nil {
		function.ignoreAll()
		return nil
	}
	function.ignore("name", "description")
	s.setTimeout(fn, function.get("timeout").or(s.provider.get("timeout")))
	s.setVariables(fn, s.provider.get("environment"))
	s.setVariables(fn, function.get("environment"))
	for _, event := range function.get("events").items() {
		if _, isMap := event.value.(map[string]any); !isMap {
			s.skip(event.place, "its value is not known here")
			continue
		}
		for kind, read := range map[string]func(*Function, node){
			"http": s.readREST, "httpApi": s.readHTTPAPI, "schedule": s.readSchedule,
		} {
			if settings := event.get(kind); settings.exists() {
				read(fn, settings)
			}
		}
	}
	if url := function.get("url"); url.mayBeOn() {
		route := &Route{Methods: []string{api.AnyMethod}, Prefix: true, ownURL: true, Guard: s.guard}
		if url.get("authorizer").exists() {
			route.Guard = "IAM"
		}
		url.ignore("invokeMode")
		route.CORS = httpAPICORS(url.get("cors"))
		s.addRoute(fn, url.place, route, api.Lambda)
	}
	return fn
}

// routeOf reads "GET /path", or the same as fields. It is nil if they are not known.
func (s *service) routeOf(event node) *Route {
	method, path := event.get("method"), event.get("path")
	if words := strings.Fields(event.text()); len(words) > 0 {
		method.value, path.value = strings.Join(words[:len(words)-1], ""), words[len(words)-1]
	}
	if _, known := path.value.(string); !known || method.value == (unknown{}) {
		s.skip(event.place, "its path or method is not known here")
		event.ignoreAll()
		return nil
	}
	route := newRoute(method.text(), path.text())
	route.Guard = s.guard
	return route
}

func (s *service) readREST(fn *Function, event node) {
	route := s.routeOf(event)
	if route == nil {
		return
	}
	integration := strings.ReplaceAll(strings.ToLower(event.get("integration").text()), "_", "-")
	if event.get("integration").exists() && !strings.HasSuffix(integration, "-proxy") || event.get("async").mayBeOn() {
		s.skip(event.place, "only the proxy integration is supported")
		event.ignoreAll()
		return
	}
	switch private := event.get("private"); {
	case event.peek("authorizer").exists():
		route.Guard = "an authorizer"
	case private.mayBeOn():
		route.Guard = "API keys"
	case s.restGuard != "":
		route.Guard = s.restGuard
	}
	if cors := event.get("cors"); cors.mayBeOn() {
		origins := cors.get("origins").or(cors.get("origin")).or(node{value: "*"}).texts()
		route.CORS = &api.CORS{
			AllowOrigins:     strings.Fields(strings.ReplaceAll(strings.Join(origins, " "), ",", " ")),
			AllowHeaders:     cors.get("headers").or(usualHeaders()).texts(),
			AllowCredentials: cors.get("allowCredentials").is("true"), MaxAge: seconds(cors.get("maxAge")),
		}
	}
	s.addRoute(fn, event.place, route, api.LambdaV1)
}

// usualHeaders are those that "cors: true" allows.
func usualHeaders() node {
	return newDocument([]any{
		"Content-Type", "X-Amz-Date", "Authorization", "X-Api-Key", "X-Amz-Security-Token", "X-Amz-User-Agent",
		"X-Amzn-Trace-Id",
	})
}

func (s *service) readHTTPAPI(fn *Function, event node) {
	route, settings := s.routeOf(event), s.provider.get("httpApi")
	if route == nil {
		return
	}
	if authorizer := event.get("authorizer"); authorizer.exists() {
		name := authorizer.get("name").or(authorizer).text()
		stated := settings.get("authorizers", name)
		if kind := stated.get("type"); kind.is("jwt") || !kind.exists() && name != "" {
			stated.ignore("identitySource")
			s.checkTokens(route, name, stated.get("issuerUrl"), stated.get("audience"), authorizer.get("scopes"))
		} else {
			route.Guard = "an authorizer"
		}
	}
	route.CORS = httpAPICORS(settings.get("cors"))
	kind := api.Lambda
	if settings.get("payload").is("1.0") {
		kind = api.LambdaV1
	}
	s.addRoute(fn, event.place, route, kind)
}

func httpAPICORS(cors node) *api.CORS {
	if !cors.mayBeOn() {
		return nil
	}
	return &api.CORS{
		AllowOrigins: cors.get("allowedOrigins").or(node{value: "*"}).texts(),
		AllowHeaders: cors.get("allowedHeaders").or(usualHeaders()).texts(),
		AllowMethods: cors.get("allowedMethods").texts(), ExposeHeaders: cors.get("exposedResponseHeaders").texts(),
		AllowCredentials: cors.get("allowCredentials").is("true"), MaxAge: seconds(cors.get("maxAge")),
	}
}

func (s *service) readSchedule(fn *Function, event node) {
	event.ignore("name", "description", "method", "input", "rate", "timezone")
	input := event.get("input")
	if enabled := event.get("enabled"); enabled.exists() && !enabled.is("true") {
		s.skip(event.place, "it is not enabled")
		return
	}
	if input.exists() && input.text() == "" {
		input.value = inputAsJSON(input.value)
	}
	for _, expression := range event.get("rate").or(event).items() {
		s.addSchedule(fn, event.place, expression, event.get("timezone"), input)
	}
}

// inputAsJSON gives numbers and truth values back the types that reading took from them.
func inputAsJSON(input any) any {
	var typed func(any) any
	known := true
	typed = func(value any) any {
		text, _ := value.(string)
		if value == (unknown{}) {
			known = false
		} else if json.Valid([]byte(text)) && !strings.ContainsAny(text, `"[{ `) {
			return json.RawMessage(text)
		}
		return mapValues(value, typed)
	}
	text, err := json.Marshal(typed(input))
	if err != nil || !known {
		return unknown{}
	}
	return string(text)
}
