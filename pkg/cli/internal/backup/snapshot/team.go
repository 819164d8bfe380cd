package snapshot

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"fission.local/fission/pkg/server/api"
)

const (
	teamName     = "team.json"
	maxTeamBytes = 64 << 20
)

// Team is who may use an installation, and what they have changed.
type Team struct {
	// Users are only in a dump of the whole installation, with its secrets.
	Users   []api.SavedUser    `json:"users,omitempty"`
	History []api.HistoryEntry `json:"history,omitempty"`
}

func (t *Team) keepNamespace(namespace string) {
	t.Users = nil
	t.History = slices.DeleteFunc(t.History, func(entry api.HistoryEntry) bool { return entry.Namespace != namespace })
}

func (w *writer) team(team Team) error {
	if len(team.Users)+len(team.History) == 0 {
		return nil
	}
	text, err := json.Marshal(team)
	if err != nil {
		return err
	}
	return w.text(teamName, append(text, '\n'))
}

func (r *reader) team() error {
	if r.member.Name != teamName {
		return nil
	}
	if r.member.Size > maxTeamBytes {
		return &LimitError{teamName, maxTeamBytes}
	}
	text, err := io.ReadAll(r.tar)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &r.snapshot.Team); err != nil {
		return fmt.Errorf("%s: %w", teamName, err)
	}
	sum := sha256.Sum256(text)
	r.summed.WriteString(sumLine(sum[:], teamName))
	return r.next()
}
