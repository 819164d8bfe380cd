package api

import (
	"net/netip"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// RouteConfig asks for an Ingress or a Gateway API HTTPRoute that leads to the router.
// It has no effect on what the router matches.
// +kubebuilder:object:generate=true
type RouteConfig struct {
	// Provider is "ingress" or "gateway". It defaults to "gateway" if Gateway is set, and else to "ingress".
	Provider RouteProvider `json:"provider,omitempty"`
	// Hostnames default to the route's host. An Ingress takes only the first.
	Hostnames []string `json:"hostnames,omitempty"`
	// Path is the prefix that is sent to the router. It defaults to "/".
	Path        string            `json:"path,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// TLS names a Secret with a certificate, for an Ingress.
	TLS     string        `json:"tls,omitempty"`
	Gateway *GatewayRoute `json:"gateway,omitempty"`
}

// RouteProvider is the kind of object that leads to the router.
type RouteProvider string

// The values of RouteProvider.
const (
	ProviderIngress RouteProvider = "ingress"
	ProviderGateway RouteProvider = "gateway"
)

// GatewayRoute names the Gateways that an HTTPRoute attaches to.
// +kubebuilder:object:generate=true
type GatewayRoute struct {
	ParentRefs []GatewayParent `json:"parentRefs,omitempty"`
}

// GatewayParent is a Gateway, or one of its listeners.
type GatewayParent struct {
	Name string `json:"name"`
	// Namespace defaults to that of the installation, where the HTTPRoute is.
	Namespace   string `json:"namespace,omitempty"`
	SectionName string `json:"sectionName,omitempty"`
	Port        int32  `json:"port,omitempty"`
}

func (c *RouteConfig) setDefaults() {
	switch {
	case c == nil || c.Provider != "":
	case c.Gateway != nil:
		c.Provider = ProviderGateway
	default:
		c.Provider = ProviderIngress
	}
}

func (c *RouteConfig) validate(path *field.Path) field.ErrorList {
	if c == nil {
		return nil
	}
	var parents []GatewayParent
	if c.Gateway != nil {
		parents = c.Gateway.ParentRefs
	}
	toGateway, parentRefs := c.Provider == ProviderGateway, path.Child("gateway", "parentRefs")
	problems := slices.Concat(
		validateChoice(path.Child("provider"), c.Provider, ProviderIngress, ProviderGateway),
		check(c.Path == "" || strings.HasPrefix(c.Path, "/"), path.Child("path"), c.Path, `must start with "/"`),
		apivalidation.ValidateAnnotations(c.Annotations, path.Child("annotations")),
		check(c.TLS == "" || len(validation.IsDNS1123Subdomain(c.TLS)) == 0, path.Child("tls"), c.TLS,
			"must be the name of a Secret"),
		check(c.TLS == "" || !toGateway, path.Child("tls"), c.TLS, "a Gateway's own listener holds its certificate"),
		check(len(parents) > 0 || !toGateway, parentRefs, field.OmitValueType{},
			"name the Gateway that the route attaches to (--gateway)"),
		check(len(parents) == 0 || toGateway, parentRefs, field.OmitValueType{}, `needs the provider "gateway"`))
	for i, host := range c.Hostnames {
		_, notAddress := netip.ParseAddr(host)
		named := notAddress != nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) == 0
		problems = append(problems, check(named || host == "*", path.Child("hostnames").Index(i), host,
			`must be a lower-case host name such as "api.example.com" or "*.example.com"`)...)
	}
	for i, parent := range parents {
		problems = append(problems, parent.validate(parentRefs.Index(i))...)
	}
	return problems
}

func (p GatewayParent) validate(path *field.Path) field.ErrorList {
	problems := slices.Concat(
		validateDottedName(path.Child("name"), p.Name),
		check(p.Port >= 0 && p.Port < 1<<16, path.Child("port"), p.Port, "a port is between 1 and 65535"))
	if p.Namespace != "" {
		problems = append(problems, validateName(path.Child("namespace"), p.Namespace)...)
	}
	if p.SectionName != "" {
		problems = append(problems, validateDottedName(path.Child("sectionName"), p.SectionName)...)
	}
	return problems
}
