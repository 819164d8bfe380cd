package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/dump/snapshot"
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
	if stripped > 0 {
		s.Warn("without --secrets, the dump lacks these headers of %s: %s",
			view.Plural(stripped, "call"), strings.Join(slices.Sorted(maps.Keys(headers)), ", "))
	}
	return nil
}

// WarnOfOldServer is AddTo for a server of an earlier release, which hands out neither its work nor its settings.
func (w Work) WarnOfOldServer(ctx context.Context, s *snapshot.Snapshot) error {
	counts, err := w.Client.CountCalls(ctx, w.Namespace)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	var unfinished, failed int
	for _, count := range counts {
		unfinished += count.Unfinished
		failed += count.Failed
	}
	s.Warn("the server is of an earlier release, so the dump leaves behind %s, %s and all messages, "+
		"and does not record --router-login or --routes-only; for a whole backup, first upgrade with fission up or install",
		view.Plural(unfinished, "waiting call"), view.Plural(failed, "failed call"))
	return nil
}
