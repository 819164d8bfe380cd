package cmdutil

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backlog"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Resource declares the commands that are alike for every kind. Add flags of your own to what
// its methods return.
type Resource[T api.Object] struct {
	// Command and Sample make the examples, as in "fission env get node".
	Command, Sample string
	Columns         []view.Column[T]
	// Deleted is the line that reports a deletion. By default it is "<noun> '<name>' deleted".
	Deleted func(namespace, name string) string
	// Force is the help of "delete --force", for a kind that has it.
	Force string
}

func (r Resource[T]) kind() api.Kind {
	var none T
	return api.KindOf(none)
}

func (r Resource[T]) one() string {
	noun := r.kind().Noun()
	if strings.ContainsAny(noun[:1], "aeiou") {
		return "an " + noun
	}
	return "a " + noun
}

// Get is the command that prints one object.
func (r Resource[T]) Get(f *Factory) *cobra.Command {
	var name string
	var format Format
	cmd := &cobra.Command{
		Use:     "get NAME",
		Short:   "Show " + r.one(),
		Example: fmt.Sprintf("fission %s get %s -o yaml", r.Command, r.Sample),
		RunE: func(cmd *cobra.Command, _ []string) error {
			obj, err := Get[T](cmd.Context(), f, name)
			if err != nil {
				return err
			}
			if format.Structured() {
				return format.Encode(f.IO, obj)
			}
			return Print(f.IO, format, r.Columns, []T{obj})
		},
	}
	f.Existing(cmd, r.kind(), &name)
	OutputFlag(cmd, &format)
	return cmd
}

// Refine filters or orders what a list shows.
type Refine[T any] func(ctx context.Context, items []T) ([]T, error)

// List is the command that prints the objects of a namespace, or of all.
func (r Resource[T]) List(f *Factory, refinements ...Refine[T]) *cobra.Command {
	var format Format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List " + r.kind().Noun() + "s",
		Example: fmt.Sprintf("fission %[1]s list\nfission %[1]s list -A -o json", r.Command),
	}
	namespace := f.NamespacesFlag(cmd)
	OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		items, err := List[T](cmd.Context(), f, namespace())
		if err != nil {
			return err
		}
		for _, refine := range refinements {
			if items, err = refine(cmd.Context(), items); err != nil {
				return err
			}
		}
		return Print(f.IO, format, ForNamespace(namespace(), r.Columns), items)
	}
	return cmd
}

// ForNamespace adds NAMESPACE to columns that lack it, if the table is of all namespaces.
func ForNamespace[T api.Object](namespace string, columns []view.Column[T]) []view.Column[T] {
	if namespace == "" && !slices.ContainsFunc(columns, func(c view.Column[T]) bool { return c.Header == "NAMESPACE" }) {
		return append(slices.Clone(columns), view.NamespaceColumn[T]())
	}
	return columns
}

// NamespacesFlag adds -A. What it returns gives the namespace to read, or "" for all.
func (f *Factory) NamespacesFlag(cmd *cobra.Command) func() string {
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Look in every namespace")
	return func() string {
		if *all {
			return ""
		}
		return f.Namespace()
	}
}

// Delete is the command that deletes an object by name.
func (r Resource[T]) Delete(f *Factory) *cobra.Command {
	return r.DeleteSelected(f, Named, func(_ context.Context, name string) ([]string, error) {
		return []string{name}, nil
	})
}

// DeleteSelected is Delete for a kind with other ways to say what goes. Naming is Named or
// OptionallyNamed, and choose turns the name that was given into those to delete.
func (r Resource[T]) DeleteSelected(
	f *Factory, naming func(*cobra.Command, *string), choose func(ctx context.Context, name string) ([]string, error),
) *cobra.Command {
	o := &deleteOptions[T]{resource: r, factory: f}
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Delete " + r.one(),
		Example: fmt.Sprintf("fission %s delete %s", r.Command, r.Sample),
		RunE: func(cmd *cobra.Command, _ []string) error {
			names, err := choose(cmd.Context(), o.name)
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), names)
		},
	}
	naming(cmd, &o.name)
	f.CompleteName(cmd, r.kind())
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignorenotfound", false, "Succeed if it does not exist")
	if r.Force != "" {
		cmd.Flags().BoolVarP(&o.force, "force", "f", false, r.Force)
	}
	return cmd
}

type deleteOptions[T api.Object] struct {
	resource              Resource[T]
	factory               *Factory
	name                  string
	ignoreNotFound, force bool
}

func (o *deleteOptions[T]) run(ctx context.Context, names []string) error {
	objects, err := Objects[T](ctx, o.factory)
	if err != nil {
		return err
	}
	var options []api.WriteOption
	if o.force {
		options = append(options, api.Force)
	}
	namespace := o.factory.Namespace()
	for _, name := range names {
		noteBacklog := o.findBacklog(ctx, name)
		switch err := objects.Delete(ctx, namespace, name, options...); {
		case apierrors.IsNotFound(err) && o.ignoreNotFound:
			continue
		case err != nil:
			return err
		case o.resource.Deleted != nil:
			o.factory.IO.Linef("%s", o.resource.Deleted(namespace, name))
		default:
			o.factory.IO.Linef("%s '%s' deleted", o.resource.kind().Noun(), name)
		}
		noteBacklog()
	}
	return nil
}

// findBacklog returns what says which work an object has left behind. A store that is down prevents no deletion.
func (o *deleteOptions[T]) findBacklog(ctx context.Context, name string) (note func()) {
	f := o.factory
	key := api.Key{Kind: o.resource.kind(), Namespace: f.Namespace(), Name: name}
	client, _ := f.Client(ctx) // It is connected already.
	work, err := backlog.Find(ctx, client, key.Namespace, []api.Key{key})
	if err != nil {
		return func() { f.IO.Warnf("cannot tell whether it leaves calls or messages behind: %v", err) }
	}
	return func() { work.Note(f.IO) }
}
