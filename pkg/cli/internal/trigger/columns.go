package trigger

import (
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/server/api"
)

func functionColumn[T api.Object]() command.Column[T] {
	return command.Column[T]{Header: "FUNCTION_NAME", Value: func(obj T) string {
		reference := api.FunctionReferenceOf(obj)
		return api.Target{Function: reference.Name, Revision: reference.Revision}.String()
	}}
}

const lastError = "LAST_ERROR"

// statusColumns come after Fission's, so that scripts find those where they were.
func statusColumns[T api.Object](f *command.Factory) []command.Column[T] {
	return []command.Column[T]{
		command.StatusColumn[T](),
		{Header: "LAST_RUN", Value: func(obj T) string {
			if last := api.TriggerStatusOf(obj).LastRun; last != nil {
				return f.IO.When(last.Time, f.Now())
			}
			return "never"
		}},
		{Header: lastError, Value: func(obj T) string {
			if problem := command.Problem(obj); problem != nil {
				return problem.Message
			}
			return api.TriggerStatusOf(obj).LastError
		}},
	}
}

// getCommand shows every column, as one object crowds nothing.
func getCommand[T api.Object](f *command.Factory, resource command.Resource[T]) *cobra.Command {
	resource.Columns = slices.Clone(resource.Columns)
	for i := range resource.Columns {
		resource.Columns[i].Shown = command.Always
	}
	return resource.Get(f)
}

// listCommand shortens errors on a terminal, where a stack trace would bury the table.
func listCommand[T api.Object](f *command.Factory, resource command.Resource[T]) *cobra.Command {
	const longest = 80
	resource.Columns = slices.Clone(resource.Columns)
	column := &resource.Columns[slices.IndexFunc(resource.Columns, func(c command.Column[T]) bool { return c.Header == lastError })]
	whole := column.Value
	column.Value = func(obj T) string {
		if text := []rune(whole(obj)); f.IO.OutTerminal && len(text) > longest {
			return string(text[:longest]) + "…"
		}
		return whole(obj)
	}
	return resource.List(f)
}

func triggerDeleted(_, name string) string { return "trigger '" + name + "' deleted" }
