// Package history keeps who changed what.
package history

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/statefile"
)

// A change rewrites only the small file of recent entries. Once that is full, it is merged into the other.
const (
	EarlierFile = "history-v1.json"
	RecentFile  = "history-recent-v1.json"
)

const (
	mostEntries = 5000
	mostRecent  = 50
	// mostChanges is how many of its changes an entry names.
	mostChanges = 10
)

// Log is an installation's history.
type Log struct {
	earlier, recent statefile.File

	// saving is held while a file is written, and guards saved. Those who wait for it share the next write.
	saving sync.Mutex
	saved  int

	mu sync.Mutex
	// entries is oldest first. Its last unmerged ones are not in the file of earlier entries.
	entries  []api.HistoryEntry
	unmerged int
	// version counts the calls of Add.
	version int
}

// Open reads the history that a folder has.
func Open(folder statefile.Folder) (*Log, error) {
	l := &Log{
		earlier: statefile.File{Folder: folder, Name: EarlierFile}, recent: statefile.File{Folder: folder, Name: RecentFile},
	}
	var recent []api.HistoryEntry
	if err := errors.Join(l.earlier.Read(&l.entries), l.recent.Read(&recent)); err != nil {
		return nil, fmt.Errorf("reading the history: %w", err)
	}
	recent = l.unknown(recent) // Both files have them after a crash in the middle of a merge.
	l.entries, l.unmerged = append(l.entries, recent...), len(recent)
	return l, nil
}

// unknown drops the entries that the log has already.
func (l *Log) unknown(entries []api.HistoryEntry) []api.HistoryEntry {
	known := map[string]bool{}
	for _, entry := range l.entries {
		known[entry.ID] = true
	}
	return slices.DeleteFunc(entries, func(entry api.HistoryEntry) bool {
		repeated := known[entry.ID]
		known[entry.ID] = true
		return repeated
	})
}

// Add gives entries their ids and the time, and returns once they would survive a crash.
func (l *Log) Add(entries ...api.HistoryEntry) error {
	l.mu.Lock()
	for _, entry := range entries {
		entry.ID, entry.Time = rand.Text(), time.Now().UTC()
		l.entries = append(l.entries, bounded(entry))
	}
	l.unmerged += len(entries)
	l.version++
	version := l.version
	l.mu.Unlock()

	l.saving.Lock()
	defer l.saving.Unlock()
	if l.saved >= version {
		return nil
	}
	return l.save()
}

// restore puts entries that were made elsewhere among the others, by their time.
func (l *Log) restore(entries []api.HistoryEntry) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	for _, entry := range l.unknown(entries) {
		l.entries = append(l.entries, bounded(entry))
	}
	slices.SortStableFunc(l.entries, func(a, b api.HistoryEntry) int { return a.Time.Compare(b.Time) })
	l.unmerged = mostRecent + 1 // They may be anywhere, so all must be written.
	l.mu.Unlock()
	return l.save()
}

// save needs l.saving.
func (l *Log) save() error {
	l.mu.Lock()
	version, unmerged := l.version, l.unmerged
	merging := unmerged > mostRecent
	if merging {
		l.entries = trim(l.entries, mostEntries)
	}
	entries := slices.Clip(l.entries) // Add only appends, and all else needs l.saving.
	l.mu.Unlock()

	if merging {
		if err := l.earlier.Write(entries); err != nil {
			return err
		}
		l.mu.Lock()
		l.unmerged -= unmerged
		l.mu.Unlock()
		unmerged = 0
	}
	if err := l.recent.Write(entries[len(entries)-unmerged:]); err != nil {
		return err
	}
	l.saved = version
	return nil
}

func bounded(entry api.HistoryEntry) api.HistoryEntry {
	const longest = 200
	for _, text := range []*string{&entry.ID, &entry.Namespace, &entry.User, &entry.Command, &entry.Commit} {
		*text = apiserver.Plain(*text, longest)
	}
	named := slices.Clone(entry.Changes[:min(len(entry.Changes), mostChanges)])
	for i := range named {
		named[i] = apiserver.Plain(named[i], longest)
	}
	entry.More += len(entry.Changes) - len(named)
	entry.Changes = named
	return entry
}

// newest returns the last entries that are wanted, oldest first. A limit of 0 is none.
func (l *Log) newest(limit int, wanted func(namespace string) bool) []api.HistoryEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := []api.HistoryEntry{}
	for _, entry := range slices.Backward(l.entries) {
		if wanted(entry.Namespace) {
			found = append(found, entry)
		}
		if limit > 0 && len(found) == limit {
			break
		}
	}
	slices.Reverse(found)
	return found
}
