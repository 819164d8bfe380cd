package ui

import (
	"cmp"
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type historyMsg []api.HistoryEntry

func historyTab() tab {
	return tab{"History", "Nothing has been changed yet.", []column{
		{title: "AGE", right: true}, {title: "USER", shrinks: true}, {title: "COMMAND", shrinks: true},
		{title: "COMMIT", dropped: 3}, {title: "CHANGES", shrinks: true},
	}, historyRows}
}

func historyRows(w *clusterState, _ int) (rows []row) {
	for _, entry := range w.history {
		rows = append(rows, row{
			id: entry.ID, order: newestFirst(entry.Time) + entry.ID, namespace: entry.Namespace, value: entry,
			cells: []string{
				w.age(entry.Time), entry.User, cmp.Or(entry.Command, "-"), cmp.Or(view.Commit(entry.Author), "-"),
				view.Changes(entry, len(entry.Changes)),
			},
		})
	}
	return rows
}

func followHistory(ctx context.Context, client *api.Client, send func(tea.Msg)) error {
	const shown = 300
	return poll(ctx, 2*time.Second, send, func() (tea.Msg, error) {
		entries, err := client.History(ctx, "", shown)
		return historyMsg(entries), err
	})
}
