package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// HTTPTrigger, also called a route, sends matching requests to a function.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=`.spec.relativeurl`
// +kubebuilder:printcolumn:name=Prefix,type=string,JSONPath=`.spec.prefix`
// +kubebuilder:printcolumn:name=Function,type=string,JSONPath=`.spec.functionref.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type HTTPTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              HTTPTriggerSpec `json:"spec"`
	Status            Status          `json:"status,omitzero"`
}

// HTTPTriggerSpec is what a user states about an HTTPTrigger.
// +kubebuilder:object:generate=true
type HTTPTriggerSpec struct {
	FunctionReference FunctionReference `json:"functionref"`
	// Host limits the route to one Host header.
	Host string `json:"host,omitempty"`
	// TLSSecret names a Secret with the host's certificate in tls.crt and its key in tls.key. Without one, an
	// installation with HTTPS orders a certificate.
	TLSSecret string `json:"tlsSecret,omitempty"`
	// RelativeURL is a whole path, in which {name} is a segment and {name:regex} a pattern.
	RelativeURL string `json:"relativeurl,omitempty"`
	// Prefix replaces RelativeURL, and matches itself and every path below it.
	Prefix string `json:"prefix,omitempty"`
	// KeepPrefix shows the function the whole path, not only what follows the prefix.
	KeepPrefix bool `json:"keepPrefix,omitempty"`
	// Method is the older, single form of Methods.
	Method        string        `json:"method,omitempty"`
	Methods       []string      `json:"methods,omitempty"`
	CORS          *CORS         `json:"corsConfig,omitempty"`
	CreateIngress bool          `json:"createingress,omitempty"`
	IngressConfig IngressConfig `json:"ingressconfig,omitzero"`
	// RouteConfig wins over CreateIngress and IngressConfig.
	RouteConfig *RouteConfig `json:"routeConfig,omitempty"`
	Access      Access       `json:"access,omitzero"`
	// InvocationMode "async" answers 202 once the request is stored, and calls the function afterwards.
	InvocationMode InvocationMode `json:"invocationMode,omitempty"`
}

// CORS says which web pages may call a route.
// +kubebuilder:object:generate=true
type CORS struct {
	// AllowOrigins holds origins such as "https://example.com", or "*".
	AllowOrigins []string `json:"allowOrigins,omitempty"`
	// AllowMethods defaults to the route's methods.
	AllowMethods     []string `json:"allowMethods,omitempty"`
	AllowHeaders     []string `json:"allowHeaders,omitempty"`
	ExposeHeaders    []string `json:"exposeHeaders,omitempty"`
	AllowCredentials bool     `json:"allowCredentials,omitempty"`
	// MaxAge is how long a browser may keep a preflight's answer, such as "10m".
	MaxAge string `json:"maxAge,omitempty"`
}

// IngressConfig shapes a route's Ingress. It has no effect on what the router matches.
// +kubebuilder:object:generate=true
type IngressConfig struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	Path        string            `json:"path,omitempty"`
	Host        string            `json:"host,omitempty"`
	// TLS names a Secret with a certificate.
	TLS string `json:"tls,omitempty"`
}

// AnyMethod among a route's methods makes it serve all of them, also those that HTTP extensions add.
const AnyMethod = "ANY"

// AllMethods is the sorted union of Method and Methods.
func (s *HTTPTriggerSpec) AllMethods() []string {
	methods := slices.Clone(s.Methods)
	if s.Method != "" {
		methods = append(methods, s.Method)
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

// Path is the route's prefix if it has one, and otherwise its URL.
func (s *HTTPTriggerSpec) Path() string { return cmp.Or(s.Prefix, s.RelativeURL) }

// Overlaps reports whether both routes claim exactly the same requests for some method.
// Routes of which one is more specific do not overlap: that one wins.
func (s *HTTPTriggerSpec) Overlaps(other *HTTPTriggerSpec) bool {
	ours, theirs := s.AllMethods(), other.AllMethods()
	return s.Pattern() == other.Pattern() && (slices.Contains(ours, AnyMethod) ||
		slices.ContainsFunc(theirs, func(method string) bool { return method == AnyMethod || slices.Contains(ours, method) }))
}

// Pattern is equal for two valid routes that match the same hosts and paths.
func (s *HTTPTriggerSpec) Pattern() string {
	if s.Prefix != "" {
		return s.Host + " prefix " + strings.TrimSuffix(s.Prefix, "/")
	}
	template, _ := ParseTemplate(s.RelativeURL)
	return s.Host + " path " + template.shape()
}

func (t *HTTPTrigger) status() *Status { return &t.Status }

func (t *HTTPTrigger) setDefaults() {
	spec := &t.Spec
	t.migrateAccess()
	spec.FunctionReference.setDefaults()
	spec.RouteConfig.setDefaults()
	spec.Host = strings.ToLower(spec.Host)
	spec.Method = strings.ToUpper(spec.Method)
	for i, method := range spec.Methods {
		spec.Methods[i] = strings.ToUpper(method)
	}
	if spec.Method == "" && len(spec.Methods) == 0 {
		spec.Methods = []string{http.MethodGet}
		if spec.FunctionReference.Workflow != "" {
			spec.Methods = []string{http.MethodPost}
		}
	}
	for _, path := range []*string{&spec.RelativeURL, &spec.Prefix} {
		if *path != "" && !strings.HasPrefix(*path, "/") {
			*path = "/" + *path
		}
	}
}

func validateMethod(path *field.Path, method string) field.ErrorList {
	return validateChoice(path, method, http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut,
		http.MethodPatch, http.MethodDelete, http.MethodConnect, http.MethodOptions, http.MethodTrace)
}

func (t *HTTPTrigger) validate(path *field.Path) field.ErrorList {
	spec := &t.Spec
	problems := slices.Concat(
		spec.FunctionReference.validate(path.Child("functionref")),
		spec.validateForWorkflow(path),
		check(spec.Host == "" || len(validation.IsDNS1123Subdomain(spec.Host)) == 0, path.Child("host"), spec.Host,
			`must be a host name without a port, as in "api.example.com"`),
		check(spec.TLSSecret == "" || len(validation.IsDNS1123Subdomain(spec.TLSSecret)) == 0, path.Child("tlsSecret"),
			spec.TLSSecret, "must be the name of a Secret"),
		check(spec.TLSSecret == "" || spec.Host != "", path.Child("tlsSecret"), spec.TLSSecret,
			"a certificate is for a host, and the route has none"),
		spec.validatePath(path),
		spec.Access.validate(path.Child("access")),
		spec.RouteConfig.validate(path.Child("routeConfig")),
		validateChoice(path.Child("invocationMode"), cmp.Or(spec.InvocationMode, InvokeSync), InvokeSync, InvokeAsync),
	)
	for _, method := range spec.AllMethods() {
		if method != AnyMethod {
			problems = append(problems, validateMethod(path.Child("methods"), method)...)
		}
	}
	if spec.CORS != nil {
		problems = append(problems, spec.CORS.validate(path.Child("corsConfig"))...)
	}
	if spec.CreateIngress && spec.RouteConfig == nil {
		problems = append(problems, spec.IngressConfig.validate(path.Child("ingressconfig"))...)
	}
	return problems
}

func (s *HTTPTriggerSpec) validatePath(spec *field.Path) field.ErrorList {
	path, text := spec.Child("relativeurl"), s.RelativeURL
	if s.Prefix != "" {
		path, text = spec.Child("prefix"), s.Prefix
	}
	if text == "" {
		return field.ErrorList{field.Required(path, `give a URL such as "/hello", or a prefix`)}
	}
	template, err := ParseTemplate(text)
	if err != nil {
		return check(false, path, text, err.Error())
	}
	return slices.Concat(
		check(s.Prefix == "" || template.Literal(), path, text,
			"a prefix takes no parameters; use a URL such as /files/{path:.*}"),
		check(text != "/router-healthz" &&
			!strings.HasPrefix(text+"/", "/fission-function/"), path, text, "the router itself serves this path"))
}

func (c *CORS) validate(path *field.Path) (problems field.ErrorList) {
	if len(c.AllowOrigins) == 0 {
		problems = append(problems,
			field.Required(path.Child("allowOrigins"), `name an origin such as "https://example.com", or "*"`))
	}
	for _, origin := range c.AllowOrigins {
		address, err := url.Parse(origin)
		exact := err == nil && address.Host != "" && strings.EqualFold(address.Scheme+"://"+address.Host, origin)
		problems = slices.Concat(problems,
			check(exact || origin == "*", path.Child("allowOrigins"), origin,
				`an origin has a scheme, a host and no path, as in "https://example.com"`),
			check(origin != "*" || !c.AllowCredentials, path.Child("allowOrigins"), origin,
				"browsers send credentials only to origins that are named"))
	}
	for _, method := range c.AllowMethods {
		problems = append(problems, validateMethod(path.Child("allowMethods"), method)...)
	}
	for _, header := range slices.Concat(c.AllowHeaders, c.ExposeHeaders) {
		problems = append(problems, check(header == "*" ||
			len(validation.IsHTTPHeaderName(header)) == 0, path, header, `must be a header's name, as in "Content-Type"`)...)
	}
	age, err := time.ParseDuration(c.MaxAge)
	return append(problems, check(c.MaxAge == "" ||
		err == nil && age >= 0, path.Child("maxAge"), c.MaxAge, `must be a duration such as "10m"`)...)
}

func (c *IngressConfig) validate(path *field.Path) field.ErrorList {
	host := strings.TrimPrefix(c.Host, "*.")
	return slices.Concat(
		check(host == "" || host == "*" || len(validation.IsDNS1123Subdomain(host)) == 0, path.Child("host"),
			c.Host, `must be "*" or a host name such as "api.example.com"`),
		check(c.Path == "" || strings.HasPrefix(c.Path, "/"), path.Child("path"), c.Path, `must start with "/"`),
		check(c.TLS == "" || len(validation.IsDNS1123Subdomain(c.TLS)) == 0, path.Child("tls"),
			c.TLS, "must be the name of a Secret"))
}
