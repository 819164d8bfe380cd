// Package route holds the commands for HTTP triggers.
package route

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission httptrigger".
func Command(f *cmdutil.Factory) *cobra.Command {
	resource := cmdutil.Resource[*api.HTTPTrigger]{
		Command: "route", Sample: "greeting", Columns: view.RouteColumns(),
		Deleted: func(_, name string) string { return "trigger '" + name + "' deleted" },
	}
	if f.IO.OutTerminal {
		// A terminal is spared the HOST column, so the URL shows the host.
		resource.Columns[2].Value = func(t *api.HTTPTrigger) string { return view.Address(&t.Spec) }
	}
	return cmdutil.Group("httptrigger route ht", "Manage routes, which send HTTP requests to functions",
		create(f), update(f), resource.Get(f), list(f, resource), resource.Wait(f), remove(f, resource))
}

func functionFlag(f *cmdutil.Factory, cmd *cobra.Command, function *string, usage string) {
	cmd.Flags().StringVar(function, "function", "", usage)
	f.CompleteFlag(cmd, "function", api.KindFunction)
}

func list(f *cmdutil.Factory, resource cmdutil.Resource[*api.HTTPTrigger]) *cobra.Command {
	var function string
	cmd := resource.List(f, func(_ context.Context, routes []*api.HTTPTrigger) ([]*api.HTTPTrigger, error) {
		other := func(t *api.HTTPTrigger) bool { return function != "" && !view.Calls(t, function) }
		return slices.DeleteFunc(routes, other), nil
	})
	functionFlag(f, cmd, &function, "Only the routes to this function")
	return cmd
}

func remove(f *cmdutil.Factory, resource cmdutil.Resource[*api.HTTPTrigger]) *cobra.Command {
	var function string
	cmd := resource.DeleteSelected(f, cmdutil.OptionallyNamed,
		func(ctx context.Context, name string) (names []string, err error) {
			if (name == "") == (function == "") {
				return nil, cmdutil.Usagef("give either a name or --function")
			}
			if name != "" {
				return []string{name}, nil
			}
			routes, err := cmdutil.List[*api.HTTPTrigger](ctx, f, f.Namespace())
			for _, route := range routes {
				if view.Calls(route, function) {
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
