// Package stage lets one project run as several copies, such as staging, production and previews.
// Each has its own namespace, host and values of the project's variables. Nothing here does I/O.
package stage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/internal/suggest"
)

// Config is the part of a DeploymentConfig that declares variables and stages.
type Config struct {
	// Variables holds each variable's default.
	Variables map[string]string      `json:"variables"`
	Stages    map[string]Declaration `json:"stages"`
	// Domain ends the host of each stage that states none. It is "localhost" by default.
	Domain string `json:"domain"`
}

// Declaration is what a project states about one stage. All of it is optional.
type Declaration struct {
	Namespace string            `json:"namespace"`
	Host      string            `json:"host"`
	Values    map[string]string `json:"values"`
}

const (
	anyHost     = "*"
	labelAdvice = `use at most 63 lower-case letters, digits and "-", with no "-" at either end`
)

// Check reports each mistake, with the path of its field.
func (c Config) Check(project string, report func(field, message string)) {
	require := func(ok bool, field, message string) {
		if !ok {
			report(field, message)
		}
	}
	variables := slices.Sorted(maps.Keys(c.Variables))
	for _, name := range variables {
		require(len(validation.IsCIdentifier(name)) == 0, "variables."+name, `use letters, digits and "_", as in "LOG_LEVEL"`)
	}
	require(isHost(c.Domain), "domain", `must be a domain such as "preview.example.com"`)
	users := map[string]string{}
	for _, name := range c.Names() {
		at, declared, namespace := "stages."+name, c.Stages[name], c.namespaceOf(project, name)
		require(isLabel(name), at, labelAdvice)
		require(declared.Namespace == "" || isLabel(declared.Namespace), at+".namespace", labelAdvice)
		require(users[namespace] == "", at+".namespace",
			fmt.Sprintf("the stage %s has the namespace %q too, and each needs its own", users[namespace], namespace))
		users[namespace] = name
		require(declared.Host == anyHost || isHost(declared.Host), at+".host",
			`must be a host name without a port, such as "staging.example.com", or "*" for any`)
		for _, variable := range slices.Sorted(maps.Keys(declared.Values)) {
			require(slices.Contains(variables, variable), at+".values."+variable,
				"is not declared under variables"+didYouMean(variable, variables))
		}
	}
}

// Names lists the declared stages.
func (c Config) Names() []string { return slices.Sorted(maps.Keys(c.Stages)) }

// Find returns a project's stage. One that is not declared is a preview. With no name, it has only the defaults.
func (c Config) Find(project, name string) (Stage, error) {
	declared, isDeclared := c.Stages[name]
	values := map[string]string{}
	maps.Copy(values, c.Variables)
	maps.Copy(values, declared.Values)
	if name == "" {
		return Stage{Values: values}, nil
	}
	if !isLabel(name) {
		return Stage{}, fmt.Errorf("%q cannot be the name of a stage: %s, as in %q", name, labelAdvice, label(name))
	}
	s := Stage{
		Project: label(project), Name: name, Namespace: c.namespaceOf(project, name), Values: values,
		Preview: !isDeclared, host: strings.ToLower(declared.Host), domain: strings.ToLower(cmp.Or(c.Domain, "localhost")),
		declared: c.Names(),
	}
	for _, other := range s.declared {
		if other != name && c.namespaceOf(project, other) == s.Namespace {
			return Stage{}, fmt.Errorf("a preview called %s would get the namespace %q, which is that of the stage %s",
				name, s.Namespace, other)
		}
	}
	return s, nil
}

// namespaceOf shortens a long name with a digest, so that stages whose names begin alike stay apart.
func (c Config) namespaceOf(project, name string) string {
	namespace := cmp.Or(c.Stages[name].Namespace, label(project)+"-"+name)
	if len(namespace) > validation.DNS1123LabelMaxLength {
		return fmt.Sprintf("%.54s-%.4x", namespace, sha256.Sum256([]byte(namespace)))
	}
	return namespace
}

func isLabel(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

func isHost(text string) bool {
	return text == "" || len(validation.IsDNS1123Subdomain(strings.ToLower(text))) == 0
}

// label makes a DNS label out of any text.
func label(text string) string {
	words := regexp.MustCompile(`[a-z0-9]+`).FindAllString(strings.ToLower(text), -1)
	return cmp.Or(strings.TrimRight(fmt.Sprintf("%.63s", strings.Join(words, "-")), "-"), "app")
}

func didYouMean(name string, candidates []string) string {
	if nearest, found := suggest.Nearest(name, candidates); found {
		return fmt.Sprintf(". Did you mean %q?", nearest)
	}
	return ""
}
