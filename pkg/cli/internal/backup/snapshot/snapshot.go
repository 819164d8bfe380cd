// Package snapshot holds the state of an installation on its way to another, and the
// file that carries it. Objects are in memory; archives, calls and messages never are.
package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"fission.local/fission/pkg/server/api"
)

// Snapshot is what a dump holds.
type Snapshot struct {
	Origin  Origin
	Entries []*Entry
	// Archives holds content by its SHA-256.
	Archives map[string]Content
	// Exposure is nil unless the source is an installation of ours that says what it is.
	Exposure *api.Exposure
	// Queues and Calls are the work that the source had yet to finish.
	Queues Records[api.QueueRecord]
	Calls  Records[api.SavedCall]
	// Runs has the workflows' finished runs too, whose ids keep a repeated start harmless.
	Runs Records[api.SavedRun]
	Team Team
	// Data is in order of namespace and name.
	Data []Data
	// State is likewise.
	State []Keyspace
	// Warnings tell of what reading the source noticed. They are not saved.
	Warnings []string
}

// Origin is the sort of installation that a snapshot was taken of.
type Origin string

// The values of Origin.
const (
	// Own is an installation of this program.
	Own Origin = "own"
	// Fission is a Fission release from 0.5 on.
	Fission Origin = "fission"
	// OldFission is an earlier release, or a dump in one of the two old formats.
	OldFission Origin = "old-fission"
)

// New returns an empty snapshot.
func New(origin Origin) *Snapshot { return &Snapshot{Origin: origin, Archives: map[string]Content{}} }

// Content is the bytes of one archive, wherever they are.
type Content struct {
	Size int64
	Open func(ctx context.Context) (io.ReadCloser, error)
}

// Progress hears how far a long operation has come.
type Progress = func(format string, args ...any)

// ID names an object.
type ID = api.Key

// Entry is one object of the source, or the record of one that could not be converted.
type Entry struct {
	ID
	// Object has been through Clean. It is nil if LeftOut says why.
	Object api.Object `json:"object,omitempty"`
	// Converted says how Object differs from what the source held.
	Converted []string `json:"converted,omitempty"`
	LeftOut   string   `json:"leftOut,omitempty"`
	// Original is what the source held, if Object lacks any of it.
	Original json.RawMessage `json:"original,omitempty"`
}

// NewEntry cleans obj and wraps it.
func NewEntry(obj api.Object) *Entry {
	Clean(obj)
	return &Entry{ID: api.KeyOf(obj), Object: obj}
}

// Note records a conversion.
func (e *Entry) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.Converted, note) {
		e.Converted = append(e.Converted, note)
	}
}

// LeaveOut gives the object up, and keeps what the source held.
func (e *Entry) LeaveOut(original json.RawMessage, format string, args ...any) {
	e.Object, e.Converted, e.Original, e.LeftOut = nil, nil, original, fmt.Sprintf(format, args...)
}

// Warn records a warning.
func (s *Snapshot) Warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// Sort puts each entry after those that it depends on, and otherwise in order of name.
func (s *Snapshot) Sort() {
	kinds := api.Kinds()
	slices.SortStableFunc(s.Entries, func(a, b *Entry) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name))
	})
}

// KeepNamespace drops the entries and the work of other namespaces. "" keeps all.
func (s *Snapshot) KeepNamespace(namespace string) {
	if namespace == "" {
		return
	}
	s.Entries = slices.DeleteFunc(s.Entries, func(e *Entry) bool { return e.Namespace != namespace })
	s.Data = slices.DeleteFunc(s.Data, func(d Data) bool { return d.App.Namespace != namespace })
	s.State = slices.DeleteFunc(s.State, func(k Keyspace) bool { return k.Namespace != namespace })
	s.Queues.keepNamespace(namespace)
	s.Calls.keepNamespace(namespace)
	s.Runs.keepNamespace(namespace)
	s.Team.keepNamespace(namespace)
}

// Objects indexes the entries that have an object. Of two with one name, the first counts.
func (s *Snapshot) Objects() map[ID]api.Object {
	objects := make(map[ID]api.Object, len(s.Entries))
	for _, entry := range slices.Backward(s.Entries) {
		if entry.Object != nil {
			objects[entry.ID] = entry.Object
		}
	}
	return objects
}

// Count is the number of entries of a kind.
func (s *Snapshot) Count(kind api.Kind) (count int) {
	for _, entry := range s.Entries {
		if entry.Kind == kind {
			count++
		}
	}
	return count
}
