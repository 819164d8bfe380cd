package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Work reads what an installation of ours has accepted and not finished.
type Work struct {
	Client *api.Client
	Spool  *snapshot.Spool
	// Namespace is "" for all.
	Namespace string
	// Secrets keeps the headers of calls that hold credentials.
	Secrets bool
}

// AddTo reads the queues before the calls. A message that fails meanwhile becomes a call, and so is in one or both.
// The runs, which either may start, come last.
func (w Work) AddTo(ctx context.Context, s *snapshot.Snapshot) (err error) {
	if s.Queues, err = snapshot.SpoolRecords(w.Spool, w.Client.ExportQueues(ctx, w.Namespace)); err != nil {
		return err
	}
	var namespaces []string
	if w.Namespace != "" {
		namespaces = []string{w.Namespace}
	}
	stripped, headers := 0, map[string]bool{}
	s.Calls, err = snapshot.SpoolRecords(w.Spool, func(yield func(api.SavedCall, error) bool) {
		for call, err := range w.Client.ExportCalls(ctx, namespaces, w.Secrets) {
			stripped += min(len(call.Omitted), 1)
			for _, name := range call.Omitted {
				headers[name] = true
			}
			if !yield(call, err) {
				return
			}
		}
	})
	if err != nil {
		return fmt.Errorf("reading the calls: %w", err)
	}
	if s.Runs, err = snapshot.SpoolRecords(w.Spool, w.Client.ExportRuns(ctx, w.Namespace)); err != nil {
		return fmt.Errorf("reading the workflow runs: %w", err)
	}
	if stripped > 0 {
		s.Warn("without --secrets, the dump lacks these headers of %s: %s",
			view.Plural(stripped, "call"), strings.Join(slices.Sorted(maps.Keys(headers)), ", "))
	}
	return nil
}
