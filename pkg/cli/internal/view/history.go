package view

import (
	"fmt"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// Commit shortens a git commit, and keeps the mark of one with changed files.
func Commit(author api.Author) string {
	id, _, _ := strings.Cut(author.Commit, "-")
	return fmt.Sprintf("%.8s", id) + strings.TrimPrefix(author.Commit, id)
}

// Changes lists at most some of what an entry has changed, and counts the rest.
func Changes(entry api.HistoryEntry, most int) string {
	named := entry.Changes[:min(len(entry.Changes), most)]
	text := strings.Join(named, ", ")
	if more := entry.More + len(entry.Changes) - len(named); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
