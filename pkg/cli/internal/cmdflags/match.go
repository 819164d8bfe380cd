package cmdflags

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// Match says which requests a route takes. What is empty stays as it is.
type Match struct {
	URL, Prefix string
	Methods     []string
}

// AddFlags adds the flags that fill in the Match.
func (m *Match) AddFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&m.URL, "url", "", "The `path` to serve, such as /hello or /users/{id}")
	cmd.Flags().StringVar(&m.Prefix, "prefix", "", "Serve this `path` and all below it")
	cmd.Flags().StringSliceVar(&m.Methods, "method", nil,
		"An HTTP `method` to serve, or ANY; repeat for more (default GET)")
}

// Given reports whether there is a path to serve.
func (m *Match) Given() bool { return m.URL != "" || m.Prefix != "" }

// Check finds what is wrong with the Match of a new route. It names the flag, as the route may have
// no name that the user knows.
func (m *Match) Check() (problems error) {
	if !m.Given() {
		if len(m.Methods) > 0 {
			return cmdutil.Usagef("--method belongs to a route, so it needs --url or --prefix")
		}
		return nil
	}
	sample := &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{RelativeURL: m.URL, Prefix: m.Prefix, Methods: m.Methods}}
	api.Default(sample)
	flags := map[string]string{"spec.relativeurl": "url", "spec.prefix": "prefix", "spec.methods": "method"}
	if invalid, ok := errors.AsType[*api.InvalidError](api.Validate(sample)); ok {
		for _, problem := range invalid.Fields {
			if flag := flags[problem.Field]; flag != "" {
				problems = errors.Join(problems, fmt.Errorf("--%s: %s", flag, problem.ErrorBody()))
			}
		}
	}
	return problems
}

// Apply changes what a route matches.
func (m *Match) Apply(streams *term.Streams, spec *api.HTTPTriggerSpec) {
	switch {
	case m.Prefix != "":
		if m.URL != "" {
			streams.Warnf("--url has no effect beside --prefix")
		}
		spec.RelativeURL, spec.Prefix = "", m.Prefix
	case m.URL != "":
		spec.RelativeURL, spec.Prefix = m.URL, ""
	}
	if len(m.Methods) > 0 {
		spec.Method, spec.Methods = "", m.Methods
	}
}

// NoteMethods tells that a new route with a prefix takes only GET, as the app below one mostly needs more.
func (m *Match) NoteMethods(streams *term.Streams) {
	if m.Prefix != "" && len(m.Methods) == 0 {
		streams.Notef("The route takes GET only. For every method, give it --method ANY")
	}
}

// Route is the spec of a new route without its function, or nil if there is no path to serve.
func (m *Match) Route(streams *term.Streams) *api.HTTPTriggerSpec {
	if !m.Given() {
		return nil
	}
	spec := &api.HTTPTriggerSpec{}
	m.Apply(streams, spec)
	return spec
}
