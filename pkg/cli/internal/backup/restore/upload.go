package restore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/plan"
)

// upload sends the archives that the installation lacks, those of unchanged objects too.
// An object whose archive is refused is left out.
func (p *Plan) upload(ctx context.Context, progress snapshot.Progress) error {
	var entries []*snapshot.Entry
	for _, step := range p.where((*Step).holds) {
		entries = append(entries, step.entry)
	}
	var (
		ids      = p.snapshot.ContentIDs(entries)
		done     atomic.Int64
		refusals sync.Map
	)
	err := inParallel(ctx, ids, func(ctx context.Context, id string) error {
		err := p.uploadOne(ctx, id)
		progress("archive %d of %d", done.Add(1), len(ids))
		if plan.Refused(err) {
			refusals.Store(id, err)
		} else if err != nil {
			return fmt.Errorf("uploading archive %s: %w", id, err)
		}
		return nil
	})
	for _, step := range p.where((*Step).writes) {
		for _, id := range p.snapshot.ContentIDs([]*snapshot.Entry{step.entry}) {
			if refusal, ok := refusals.Load(id); ok {
				step.set(LeftOut, "%v", refusal)
			}
		}
	}
	return err
}

func (p *Plan) uploadOne(ctx context.Context, id string) error {
	if _, err := p.client.KeepArchive(ctx, id); !apierrors.IsNotFound(err) {
		return err
	}
	content, err := p.snapshot.Archives[id].Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = p.client.UploadArchive(ctx, content, id)
	return err
}
