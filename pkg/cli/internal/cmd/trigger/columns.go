package trigger

import (
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// getCommand shows every column, since there is room for them.
func getCommand[T api.Object](f *cmdutil.Factory, resource cmdutil.Resource[T]) *cobra.Command {
	resource.Columns = slices.Clone(resource.Columns)
	for i := range resource.Columns {
		resource.Columns[i].Shown = view.Always
	}
	return resource.Get(f)
}

// listCommand shortens errors on a terminal.
func listCommand[T api.Object](f *cmdutil.Factory, resource cmdutil.Resource[T]) *cobra.Command {
	resource.Columns = slices.Clone(resource.Columns)
	at := slices.IndexFunc(resource.Columns, func(c view.Column[T]) bool { return c.Header == view.LastError })
	column := &resource.Columns[at]
	whole := column.Value
	column.Value = func(obj T) string { return view.Shortened(f.IO, whole(obj)) }
	return resource.List(f)
}

func triggerDeleted(_, name string) string { return "trigger '" + name + "' deleted" }
