package stage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// The annotations that say which stage an object belongs to.
const (
	projectAnnotation = "fission.io/project"
	stageAnnotation   = "fission.io/stage"
	// declaredAnnotation is on the functions with data of a declared stage.
	declaredAnnotation = "fission.io/stage-declared"
)

// Stage is one copy of a project. With no Name it is the project outside any stage, and has only Values.
type Stage struct {
	Project   string `json:"project"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Preview is set for a stage that is not declared, and so has no hosts, values or checks of its own.
	Preview bool              `json:"-"`
	Values  map[string]string `json:"values,omitempty"`

	host, domain string
	declared     []string
}

// Disposable reports whether the stage may be deleted unasked, and must keep off outside brokers. That goes for every
// preview but one that has production's name, which users rely on without declaring it.
func (s Stage) Disposable() bool { return s.Preview && s.Name != "production" && s.Name != "prod" }

// Of names the project and the stage that an object belongs to. Both are "" if it is in no stage.
func Of(obj api.Object) (project, name string) {
	return obj.GetAnnotations()[projectAnnotation], obj.GetAnnotations()[stageAnnotation]
}

// Has reports whether an object was deployed to this stage. With no Name, it reports whether it is in no stage.
func (s Stage) Has(obj api.Object) bool {
	project, name := Of(obj)
	return project == s.Project && name == s.Name
}

// Mark makes an object belong to this stage, if that has a name.
func (s Stage) Mark(obj api.Object) {
	if s.Name != "" {
		annotations := map[string]string{}
		maps.Copy(annotations, obj.GetAnnotations())
		if !s.Has(obj) { // It may be a copy from another stage.
			delete(annotations, declaredAnnotation)
		}
		annotations[projectAnnotation], annotations[stageAnnotation] = s.Project, s.Name
		fn, _ := obj.(*api.Function)
		if fn != nil && (fn.Spec.KeepsData() || fn.Spec.State != nil) && !s.Preview {
			annotations[declaredAnnotation] = "true"
		}
		obj.SetAnnotations(annotations)
	}
}

// HoldsDeclaredData reports whether an object is a function with data that was deployed while this stage was declared.
// The files at hand may be those of another branch, or none, which must not make that data a preview's.
func (s Stage) HoldsDeclaredData(obj api.Object) bool {
	return s.Has(obj) && obj.GetAnnotations()[declaredAnnotation] != ""
}

// Host is where an app answers in this stage. It is "" for any host.
func (s Stage) Host(app string) string {
	if s.Name == "" || s.host == anyHost {
		return ""
	}
	return cmp.Or(s.host, app+"."+s.Name+"."+s.domain)
}

// Declares reports whether this stage's project declares a stage of some name.
func (s Stage) Declares(name string) bool { return slices.Contains(s.declared, name) }

// StatesHost reports whether the stage's declaration names its host.
func (s Stage) StatesHost() bool { return s.host != "" }

// PlaceRoute keeps a route from taking the requests of the same route in another stage.
func (s Stage) PlaceRoute(route *api.HTTPTriggerSpec) {
	// "fission deploy --spec" writes hosts under localhost, which stand for no real one.
	switch app, local := strings.CutSuffix(route.Host, ".localhost"); {
	case s.Name == "":
	case route.Host == "" || local && app == s.Project:
		route.Host = s.Host(s.Project)
	case local:
		route.Host = app + "." + s.Name + "." + s.domain
	default:
		route.Host = s.subdomain(route.Host)
	}
	if s.Preview {
		route.TLSSecret = "" // It is for the host that the specs state.
	}
	route.IngressConfig.Host = s.subdomain(route.IngressConfig.Host)
	if config := route.RouteConfig; config != nil {
		for i, host := range config.Hostnames {
			config.Hostnames[i] = s.subdomain(host)
		}
	}
}

// PlaceTool keeps a preview off the tool name that the specs state, which all namespaces share.
func (s Stage) PlaceTool(tool *api.Tool) {
	if s.Preview && tool != nil && tool.ToolName != "" {
		tool.ToolName = s.Name + "-" + tool.ToolName
	}
}

// subdomain keeps a preview, which has no values of its own, off the hosts that the specs state.
func (s Stage) subdomain(host string) string {
	if !s.Preview || host == "" || strings.HasPrefix(host, "*") {
		return host
	}
	return s.Name + "." + host
}

// Replacer replaces ${NAME} with the value of a declared variable, and $${NAME} with ${NAME}.
// It leaves all other text alone, and never looks into a value.
func (s Stage) Replacer() *strings.Replacer {
	var pairs []string
	for name, value := range s.Values {
		placeholder := "${" + name + "}"
		pairs = append(pairs, "$"+placeholder, placeholder, placeholder, value)
	}
	return strings.NewReplacer(pairs...)
}

// SetVariables gives a function that no spec states the values as environment variables.
func (s Stage) SetVariables(spec *api.FunctionSpec) {
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		at := slices.IndexFunc(spec.Env, func(variable api.EnvVar) bool { return variable.Name == name })
		if at < 0 {
			spec.Env = append(spec.Env, api.EnvVar{Name: name, Value: s.Values[name]})
		} else if spec.Env[at].ValueFrom == nil {
			spec.Env[at].Value = s.Values[name]
		}
	}
}

// Describe tells the user where the stage is, and whether they may have misspelt a declared one.
func (s Stage) Describe() string {
	if s.Disposable() && len(s.declared) > 0 {
		return fmt.Sprintf("Stage %s is not declared, so it is a preview, in namespace %s%s",
			s.Name, s.Namespace, didYouMean(s.Name, s.declared))
	}
	return fmt.Sprintf("Stage %s is in namespace %s", s.Name, s.Namespace)
}
