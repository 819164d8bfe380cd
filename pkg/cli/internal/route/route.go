// Package route holds the commands for HTTP triggers.
package route

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission httptrigger".
func Command(f *command.Factory) *cobra.Command {
	resource := command.Resource[*api.HTTPTrigger]{
		Command: "route", Sample: "greeting", Columns: Columns(),
		Deleted: func(_, name string) string { return "trigger '" + name + "' deleted" },
	}
	if f.IO.OutTerminal {
		// A terminal is spared the PATH column, where scripts find a prefix.
		resource.Columns[2].Value = func(t *api.HTTPTrigger) string { return Address(&t.Spec) }
	}
	return command.Group("httptrigger route ht", "Manage routes, which send HTTP requests to functions",
		create(f), update(f), resource.Get(f), list(f, resource), remove(f, resource))
}

// Columns are those of "route list".
func Columns() []command.Column[*api.HTTPTrigger] {
	return []command.Column[*api.HTTPTrigger]{
		command.NameColumn[*api.HTTPTrigger](),
		{Header: "METHOD", Value: func(t *api.HTTPTrigger) string { return fmt.Sprint(t.Spec.AllMethods()) }},
		{Header: "URL", Value: func(t *api.HTTPTrigger) string { return t.Spec.RelativeURL }},
		{Header: "FUNCTION(s)", Value: func(t *api.HTTPTrigger) string { return Functions(t.Spec.FunctionReference) }},
		{Header: "INGRESS", Value: func(t *api.HTTPTrigger) string { return strconv.FormatBool(t.Spec.CreateIngress) }, Shown: command.InPipes},
		{Header: "HOST", Value: func(t *api.HTTPTrigger) string { return cmp.Or(t.Spec.IngressConfig.Host, t.Spec.Host, "*") }, Shown: command.InPipes},
		{Header: "PATH", Value: func(t *api.HTTPTrigger) string { return cmp.Or(t.Spec.IngressConfig.Path, t.Spec.Path()) }, Shown: command.InPipes},
		{Header: "TLS", Value: func(t *api.HTTPTrigger) string { return t.Spec.IngressConfig.TLS }, Shown: command.InPipes},
		{Header: "ANNOTATIONS", Value: annotations, Shown: command.InPipes},
		command.NamespaceColumn[*api.HTTPTrigger](),
		command.StatusColumn[*api.HTTPTrigger](),
	}
}

// Address is the host and the paths that a route matches.
func Address(spec *api.HTTPTriggerSpec) string {
	if spec.Prefix != "" {
		return spec.Host + strings.TrimSuffix(spec.Prefix, "/") + "/*"
	}
	return spec.Host + spec.RelativeURL
}

// Functions writes a reference as "hello", "hello@3" or "a:80 b:20".
func Functions(reference api.FunctionReference) string {
	var words []string
	for _, target := range reference.Targets() {
		if word := target.String(); reference.Type == api.ReferenceByWeights {
			words = append(words, fmt.Sprintf("%s:%d", word, target.Weight))
		} else {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func annotations(t *api.HTTPTrigger) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(t.Spec.IngressConfig.Annotations)) {
		pairs = append(pairs, key+": "+t.Spec.IngressConfig.Annotations[key])
	}
	return strings.Join(pairs, ", ")
}

// Calls reports whether a trigger of any kind leads to a function, or to the revision that "hello@3" names.
func Calls(trigger api.Object, function string) bool {
	return slices.ContainsFunc(api.FunctionReferenceOf(trigger).Targets(), func(target api.WeightedTarget) bool {
		return target.Function == function || target.String() == function
	})
}

func functionFlag(f *command.Factory, cmd *cobra.Command, function *string, usage string) {
	cmd.Flags().StringVar(function, "function", "", usage)
	f.CompleteFlag(cmd, "function", api.KindFunction)
}

func list(f *command.Factory, resource command.Resource[*api.HTTPTrigger]) *cobra.Command {
	var function string
	cmd := resource.List(f, func(_ context.Context, routes []*api.HTTPTrigger) ([]*api.HTTPTrigger, error) {
		return slices.DeleteFunc(routes, func(t *api.HTTPTrigger) bool { return function != "" && !Calls(t, function) }), nil
	})
	functionFlag(f, cmd, &function, "Only the routes to this function")
	return cmd
}

func remove(f *command.Factory, resource command.Resource[*api.HTTPTrigger]) *cobra.Command {
	var function string
	cmd := resource.DeleteSelected(f, command.OptionallyNamed, func(ctx context.Context, name string) (names []string, err error) {
		if (name == "") == (function == "") {
			return nil, command.Usagef("give either a name or --function")
		}
		if name != "" {
			return []string{name}, nil
		}
		routes, err := command.List[*api.HTTPTrigger](ctx, f, f.Namespace())
		for _, route := range routes {
			if Calls(route, function) {
				names = append(names, route.Name)
			}
		}
		if err == nil && len(names) == 0 {
			f.IO.Warnf("no route leads to function %q", function)
		}
		return names, err
	})
	functionFlag(f, cmd, &function, "Delete every route to this function")
	return cmd
}
