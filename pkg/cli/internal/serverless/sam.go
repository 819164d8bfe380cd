package serverless

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

// template is a SAM template that is being read.
type template struct {
	*Project
	dir string
	// raw still has its references to other resources.
	document, raw node
}

func (p *Project) readSAM(dir, _ string) (recognised bool, _ error) {
	// Any kind of project may have a file of this name, which need not even be YAML.
	if text, _ := textfile.Read(filepath.Join(dir, p.File)); !strings.Contains(string(text), "AWS::Serverless") {
		return false, nil
	}
	root, err := readYAML(filepath.Join(dir, p.File))
	if err != nil {
		return false, err
	}
	t := template{Project: p, dir: dir, raw: newDocument(root)}
	t.document = newDocument(t.evaluate(root))
	t.document.ignore("AWSTemplateFormatVersion", "Transform", "Description", "Parameters", "Outputs", "Metadata")
	for name, resource := range t.document.get("Resources").fields() {
		switch kind := resource.get("Type").text(); kind {
		case "AWS::Serverless::Function":
			t.readFunction(name, resource)
		case "AWS::Serverless::Api", "AWS::Serverless::HttpApi":
		default:
			p.skip(resource.place, kind)
			resource.ignoreAll()
		}
	}
	p.Skipped = append(p.Skipped, t.document.unread()...)
	return true, nil
}

// evaluate works out what depends only on the defaults of parameters.
func (t template) evaluate(value any) any {
	name, argument := intrinsic(value)
	text, isText := argument.(string)
	switch {
	case name == "":
		if text, _ := value.(string); strings.Contains(text, "{{resolve:") {
			return unknown{}
		}
		return mapValues(value, t.evaluate)
	case name == "Ref" && isText:
		return t.parameter(text)
	case name == "Fn::Sub" && isText && !strings.Contains(text, "{{resolve:"):
		known := true
		text = regexp.MustCompile(`\$\{[^}]*\}`).ReplaceAllStringFunc(text, func(variable string) string {
			if literal, escaped := strings.CutPrefix(variable, "${!"); escaped {
				return "${" + literal
			}
			value, isKnown := t.parameter(variable[2 : len(variable)-1]).(string)
			known = known && isKnown
			return value
		})
		if known {
			return text
		}
	}
	return unknown{}
}

// parameter leaves out the default of a secret one, which is there to be replaced.
func (t template) parameter(name string) any {
	parameter := t.raw.get("Parameters", name)
	value, isText := parameter.get("Default").value.(string)
	if !isText || strings.Contains(parameter.get("Type").text(), "SSM") || parameter.get("NoEcho").mayBeOn() {
		return unknown{}
	}
	return value
}

func (t template) readFunction(name string, resource node) {
	own, globals := resource.get("Properties"), t.document.get("Globals", "Function")
	property := func(name string) node { return own.get(name).or(globals.get(name)) }
	folder := filepath.Clean(property("CodeUri").text())
	info, err := os.Stat(filepath.Join(t.dir, folder))
	var fn *Function
	switch {
	case resource.get("Condition").exists():
		t.skip(resource.place, "it depends on a condition")
	case own.get("InlineCode").exists(), property("CodeUri").exists() && property("CodeUri").text() == "",
		err != nil, !info.IsDir(), !filepath.IsLocal(folder):
		t.skip(resource.place, "its code is not a folder of the project")
	default:
		fn = t.newLambda(resource.place, name, property("Runtime"), property("Handler"))
	}
	if fn == nil {
		resource.ignoreAll()
		return
	}
	fn.Dir = folder
	own.ignore("FunctionName", "Description")
	t.setTimeout(fn, property("Timeout"))
	t.setVariables(fn, globals.get("Environment", "Variables"))
	t.setVariables(fn, own.get("Environment", "Variables"))
	for eventName, event := range own.get("Events").fields() {
		switch kind, settings := event.get("Type").text(), event.get("Properties"); kind {
		case "Api", "HttpApi":
			t.readRoute(fn, kind, settings, t.raw.get("Resources", name, "Properties", "Events", eventName, "Properties"))
		case "Schedule", "ScheduleV2":
			t.readSchedule(fn, settings)
		default:
			t.skip(event.place, kind)
			event.ignoreAll()
		}
	}
	if url := property("FunctionUrlConfig"); url.exists() {
		route := &Route{Methods: []string{api.AnyMethod}, Prefix: true, ownURL: true, CORS: samCORS(url.get("Cors"))}
		if !url.get("AuthType").is("NONE") {
			route.Guard = "IAM"
		}
		url.ignore("InvokeMode")
		t.addRoute(fn, url.place, route, api.Lambda)
	}
}

func (t template) readSchedule(fn *Function, event node) {
	event.ignore("Name", "Description")
	enabled, state, input := event.get("Enabled"), event.get("State"), event.get("Input")
	expression, zone := event.get("Schedule").or(event.get("ScheduleExpression")), event.get("ScheduleExpressionTimezone")
	if enabled.exists() && !enabled.is("true") || state.exists() && !state.is("ENABLED") {
		t.skip(event.place, "it is not enabled")
		return
	}
	t.addSchedule(fn, event.place, expression, zone, input)
}

// gateway is the settings of the API that an event belongs to.
type gateway struct{ own, globals node }

// get merges a map as SAM does, since it goes to the globals field by field.
func (g gateway) get(names ...string) node { return g.own.get(names...).or(g.globals.get(names...)) }

func (g gateway) peek(names ...string) node { return g.own.peek(names...).or(g.globals.peek(names...)) }

// gatewayOf has unknown settings for an API that the template does not define.
func (t template) gatewayOf(kind string, rawEvent node) gateway {
	g := gateway{newDocument(nil), t.document.get("Globals", kind)}
	if id := rawEvent.get("RestApiId").or(rawEvent.get("ApiId")); id.exists() {
		resource := t.document.get("Resources", id.get("Ref").or(id).text())
		g.own = resource.get("Properties")
		if !resource.get("Type").is("AWS::Serverless::" + kind) {
			g.own.value = unknown{}
		}
	}
	return g
}

func (t template) readRoute(fn *Function, kind string, event, rawEvent node) {
	event.ignore("RestApiId", "ApiId")
	method, path := event.get("Method"), event.get("Path").or(node{value: "$default"})
	if path.text() == "" || method.exists() && method.text() == "" {
		t.skip(event.place, "its path or method is not known here")
		event.ignoreAll()
		return
	}
	route, g, format := newRoute(method.text(), path.text()), t.gatewayOf(kind, rawEvent), api.Lambda
	if kind == "Api" || event.get("PayloadFormatVersion").is("1.0") {
		format = api.LambdaV1
	}
	t.protect(route, event.get("Auth"), g)
	route.CORS = samCORS(g.get("CorsConfiguration"))
	if kind == "Api" {
		route.CORS = restCORS(g.get("Cors"))
	}
	t.addRoute(fn, event.place, route, format)
}

func (t template) protect(route *Route, auth node, g gateway) {
	if authorizer := auth.get("Authorizer").or(g.get("Auth", "DefaultAuthorizer")); authorizer.exists() &&
		!authorizer.is("NONE") {
		name := authorizer.text()
		if stated := g.get("Auth", "Authorizers", name); stated.get("JwtConfiguration").exists() && name != "" {
			stated.ignore("IdentitySource")
			jwt, scopes := stated.get("JwtConfiguration"), auth.get("AuthorizationScopes").or(stated.get("AuthorizationScopes"))
			t.checkTokens(route, name, jwt.get("issuer").or(jwt.get("Issuer")), jwt.get("audience").or(jwt.get("Audience")),
				scopes)
		} else {
			route.Guard = "an authorizer"
		}
	}
	endpoint := g.peek("EndpointConfiguration")
	endpoint = endpoint.get("Type").or(endpoint)
	switch {
	case auth.get("ApiKeyRequired").or(g.get("Auth", "ApiKeyRequired")).mayBeOn():
		route.Guard = "API keys"
	case auth.peek("ResourcePolicy").exists(), g.peek("Auth", "ResourcePolicy").exists(), g.peek("Policy").exists():
		route.Guard = "a resource policy"
	case endpoint.exists() && !endpoint.is("EDGE") && !endpoint.is("REGIONAL"):
		route.Guard = "a private endpoint"
	case g.peek("Domain", "MutualTlsAuthentication").exists():
		route.Guard = "clients' certificates"
	case g.peek("DefinitionBody").exists(), g.peek("DefinitionUri").exists():
		route.Guard = "whatever its OpenAPI definition demands"
	}
}

func samCORS(cors node) *api.CORS {
	switch {
	case !cors.mayBeOn():
		return nil
	case cors.is("true"):
		return &api.CORS{AllowOrigins: []string{"*"}}
	}
	return &api.CORS{
		AllowOrigins: cors.get("AllowOrigins").texts(), AllowHeaders: cors.get("AllowHeaders").texts(),
		AllowMethods: withoutWildcard(cors.get("AllowMethods").texts()), ExposeHeaders: cors.get("ExposeHeaders").texts(),
		AllowCredentials: cors.get("AllowCredentials").is("true"), MaxAge: seconds(cors.get("MaxAge")),
	}
}

// restCORS reads lists that are written as headers' values are, within quotes of their own.
func restCORS(cors node) *api.CORS {
	if !cors.exists() {
		return nil
	}
	list := func(n node) []string {
		return strings.FieldsFunc(n.text(), func(r rune) bool { return strings.ContainsRune("', ", r) })
	}
	return &api.CORS{
		AllowOrigins: list(cors.get("AllowOrigin").or(cors)), AllowHeaders: list(cors.get("AllowHeaders")),
		AllowMethods:     withoutWildcard(list(cors.get("AllowMethods"))),
		AllowCredentials: cors.get("AllowCredentials").is("true"),
		MaxAge:           seconds(node{value: strings.Trim(cors.get("MaxAge").text(), "'")}),
	}
}

func withoutWildcard(methods []string) []string {
	if slices.Contains(methods, "*") {
		return nil
	}
	return methods
}
