// Package data holds the commands for the lasting folders of apps.
package data

import (
	"context"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission data".
func Command(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("data", "See and delete the files that apps have kept", list(f), remove(f))
}

func list(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the lasting folders of apps, with their sizes",
		Example: "fission data list\nfission data list -A -o json",
	}
	namespace := f.NamespacesFlag(cmd)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		found, err := client.ListData(cmd.Context(), namespace(), true)
		if err != nil {
			return err
		}
		for _, data := range found {
			if data.Problem != "" {
				f.IO.Warnf("the size of %s/%s is unknown: %s", data.Namespace, data.Name, data.Problem)
			}
		}
		return cmdutil.Print(f.IO, format, columns(), found)
	}
	return cmd
}

func columns() []view.Column[api.Data] {
	return []view.Column[api.Data]{
		{Header: "NAME", Value: func(d api.Data) string { return d.Name }},
		{Header: "NAMESPACE", Value: func(d api.Data) string { return d.Namespace }},
		{Header: "SIZE", Value: func(d api.Data) string {
			if d.Bytes == nil {
				return "?"
			}
			return term.Size(*d.Bytes)
		}},
		{Header: "STATE", Value: func(d api.Data) string {
			if d.InUse {
				return "in use"
			}
			return "unused"
		}},
		{Header: "CLAIM", Value: func(d api.Data) string { return d.Claim }, Shown: view.WhenWide},
		{Header: "CAPACITY", Value: func(d api.Data) string { return d.Volume.Size }, Shown: view.WhenWide},
		{Header: "CLASS", Value: func(d api.Data) string { return d.Volume.StorageClass }, Shown: view.WhenWide},
	}
}

type removeOptions struct {
	*cmdutil.Factory
	name           string
	ignoreNotFound bool
}

func remove(f *cmdutil.Factory) *cobra.Command {
	o := &removeOptions{Factory: f}
	cmd := &cobra.Command{
		Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete the data that a function has left, for good",
		Long: `Delete the data that a function has left, for good. It is refused while a function
of that name keeps its writes: delete that first.`,
		Example: "fission data delete shop --ignorenotfound",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmdutil.Named(cmd, &o.name)
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignorenotfound", false, "Succeed if it does not exist")
	return cmd
}

func (o *removeOptions) run(ctx context.Context) error {
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	switch err := client.DeleteData(ctx, api.Reference{Namespace: o.Namespace(), Name: o.name}); {
	case apierrors.IsNotFound(err) && o.ignoreNotFound:
		return nil
	case err != nil:
		return err
	}
	o.IO.Linef("data '%s' deleted", o.name)
	return nil
}
