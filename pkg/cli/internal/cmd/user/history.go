package user

import (
	"cmp"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// History is "fission history".
func History(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	var limit uint16
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Show who changed what",
		Long: `Show who changed what, when, with which command and from which git commit, oldest first.
With --all-namespaces, an admin also sees the changes to users.`,
		Example: "fission history\nfission history --all-namespaces --limit 0 -o json",
	}
	namespace := f.NamespacesFlag(cmd)
	cmd.Flags().Uint16Var(&limit, "limit", 50, "How many of the last changes to show; 0 shows all that are kept")
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		entries, err := client.History(cmd.Context(), namespace(), int(limit))
		if err != nil {
			return err
		}
		return cmdutil.Print(f.IO, format, historyColumns(f, format, namespace() == ""), entries)
	}
	return cmd
}

func historyColumns(f *cmdutil.Factory, format cmdutil.Format, everywhere bool) []view.Column[api.HistoryEntry] {
	type entry = api.HistoryEntry
	namespaces := view.InPipes
	if everywhere {
		namespaces = view.Always
	}
	return []view.Column[entry]{
		{Header: "TIME", Value: func(e entry) string { return f.IO.When(e.Time, f.Now()) }},
		{Header: "USER", Value: func(e entry) string { return e.User }},
		{Header: "NAMESPACE", Value: func(e entry) string { return cmp.Or(e.Namespace, "-") }, Shown: namespaces},
		{Header: "COMMAND", Value: func(e entry) string { return cmp.Or(e.Command, "-") }},
		{Header: "COMMIT", Value: func(e entry) string { return cmp.Or(view.Commit(e.Author), "-") }},
		{Header: "CHANGES", Value: func(e entry) string {
			if format != cmdutil.Wide && f.IO.OutTerminal {
				return view.Changes(e, 1)
			}
			return view.Changes(e, len(e.Changes))
		}},
	}
}
