package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/server/api"
)

// Named makes a command need a name, by position or with --name.
func Named(cmd *cobra.Command, name *string) {
	OptionallyNamed(cmd, name)
	take := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := take(cmd, args); err != nil || *name != "" {
			return err
		}
		return errors.New("a name is missing")
	}
}

// OptionallyNamed lets a command take a name, by position or with --name.
func OptionallyNamed(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "name", "", "The name, if it is not given by position")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > 1:
			return fmt.Errorf("unexpected argument %q after the name %q", args[1], args[0])
		case len(args) == 1 && *name != "" && *name != args[0]:
			return fmt.Errorf("unexpected argument %q beside --name %s", args[0], *name)
		case len(args) == 1:
			*name = args[0]
		}
		return nil
	}
}

// Existing is Named for an object that exists, whose name the shell can complete.
func (f *Factory) Existing(cmd *cobra.Command, kind api.Kind, name *string) {
	Named(cmd, name)
	f.CompleteName(cmd, kind)
}

// CompleteName offers the names of a kind's objects to a command that takes a name.
func (f *Factory) CompleteName(cmd *cobra.Command, kind api.Kind) {
	f.CompleteFlag(cmd, "name", kind)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return cobra.NoFileCompletions(cmd, args, typed)
		}
		return f.complete(cmd, kind, f.Namespace, api.Object.GetName)
	}
}

// CompleteFlag offers the names of a kind's objects as a flag's value.
func (f *Factory) CompleteFlag(cmd *cobra.Command, flag string, kind api.Kind) {
	must(cmd.RegisterFlagCompletionFunc(flag,
		func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return f.complete(cmd, kind, f.Namespace, api.Object.GetName)
		}))
}

func (f *Factory) completeNamespaces(root *cobra.Command) {
	must(root.RegisterFlagCompletionFunc("namespace",
		func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return f.complete(cmd, api.KindFunction, func() string { return "" }, api.Object.GetNamespace)
		}))
}

// complete fails quickly and silently, since the shell is waiting for it.
func (f *Factory) complete(
	cmd *cobra.Command, kind api.Kind, namespace func() string, word func(api.Object) string,
) (words []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	if f.load(cmd) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if client, err := f.Client(ctx); err == nil {
		objects, _ := client.Objects(kind).List(ctx, namespace())
		for _, obj := range objects {
			words = append(words, word(obj))
		}
	}
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}
