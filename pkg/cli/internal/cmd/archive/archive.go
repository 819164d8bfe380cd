// Package archive holds the commands for the archive service.
package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission archive".
func Command(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("archive ar", "Manage uploaded archives", upload(f), list(f), getURL(f), download(f), remove(f))
}

func upload(f *cmdutil.Factory) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:     "upload PATH",
		Short:   "Upload a file, or a folder as a zip",
		Long:    "Upload a file, or a folder as a zip. It is collected unless a package soon refers to it.",
		Example: "fission archive upload app",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := f.Client(cmd.Context())
			if err != nil {
				return err
			}
			content, err := code.Pack(code.Input{Include: []string{path}})
			if err != nil {
				return err
			}
			defer content.Close()
			if _, err := content.Upload(cmd.Context(), client, f.IO); err != nil {
				return err
			}
			f.IO.Linef("File successfully uploaded with ID: %s", content.Archive.SHA256())
			return nil
		},
	}
	cmdutil.Named(cmd, &path)
	cmd.ValidArgsFunction = nil
	return cmd
}

func list(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List archives",
		Example: "fission archive list -o wide",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := f.Client(cmd.Context())
			if err != nil {
				return err
			}
			archives, err := client.ListArchives(cmd.Context())
			if err != nil {
				return err
			}
			return cmdutil.Print(f.IO, format, []view.Column[api.ArchiveInfo]{
				{Header: "ARCHIVES", Value: func(a api.ArchiveInfo) string { return a.ID }},
				{Header: "SIZE", Value: func(a api.ArchiveInfo) string { return term.Size(a.Size) }, Shown: view.WhenWide},
				{Header: "UPLOADED", Value: func(a api.ArchiveInfo) string {
					return f.IO.When(a.Uploaded, f.Now())
				}, Shown: view.WhenWide},
			}, archives)
		},
	}
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func getURL(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "get-url ID", Short: "Show a URL from which an archive can be fetched",
		Long: `Show a URL from which anybody who has it can fetch an archive, for a day or until an embedded server
restarts. It also names the archive in --deploy and --src. In a spec, write fission://archives/ID.`,
		Example: "fission archive get-url $ID",
	}
	return withID(f, cmd, func(ctx context.Context, client *api.Client, id string) error {
		link, err := client.LinkToArchive(ctx, id)
		if err != nil {
			return err
		}
		status, err := f.Status(ctx)
		if err != nil || status.RouterURL == "" {
			f.IO.Warnf("the router's address is not known here; put it before this path")
		}
		f.IO.Linef("URL: %s%s", status.RouterURL, link.Path)
		return nil
	})
}

func download(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "download ID", Short: "Download an archive", Example: "fission archive download $ID -o app.zip",
	}
	output := cmd.Flags().StringP("output", "o", "", "The `file` to write (default: the id)")
	return withID(f, cmd, func(ctx context.Context, client *api.Client, id string) error {
		file := cmp.Or(*output, id)
		if err := code.Save(ctx, client, f.IO, api.StoredArchive(id), file); err != nil || file == "-" {
			return err
		}
		f.IO.Linef("File download complete. File name: %s", file)
		return nil
	})
}

func remove(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete ID", Aliases: []string{"rm"}, Short: "Delete an archive that nothing uses",
		Example: "fission archive delete $ID",
	}
	return withID(f, cmd, func(ctx context.Context, client *api.Client, id string) error {
		if err := client.DeleteArchive(ctx, id); err != nil {
			return err
		}
		f.IO.Linef("Deleted archive with id: %s", id)
		return nil
	})
}

// withID sets up a command that works on one archive, which must exist.
func withID(
	f *cmdutil.Factory, cmd *cobra.Command, run func(ctx context.Context, client *api.Client, id string) error,
) *cobra.Command {
	var id string
	cmdutil.Named(cmd, &id)
	cmd.Flags().StringVar(&id, "id", "", "The id, if it is not given by position")
	cmdutil.Hide(cmd.Flags(), "name")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		archives, err := client.ListArchives(cmd.Context())
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(archives, func(archive api.ArchiveInfo) bool { return strings.EqualFold(archive.ID, id) }) {
			return fmt.Errorf("archive %q not found\nList them with: fission archive list", id)
		}
		return run(cmd.Context(), client, strings.ToLower(id))
	}
	return cmd
}
