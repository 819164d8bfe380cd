package archive

import (
	"context"
	"fmt"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/server/api"
)

// Guard says from where archives may be downloaded.
type Guard = download.Guard

func (s *Store) download(ctx context.Context, archive api.Archive) (id string, err error) {
	if id, err = s.fetch(ctx, archive); err != nil {
		return "", fmt.Errorf("downloading %s: %w", download.Shown(archive.URL), err)
	}
	return id, nil
}

func (s *Store) fetch(ctx context.Context, archive api.Archive) (id string, err error) {
	response, err := s.guard.Get(ctx, archive.URL)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if err := s.CheckSize(response.ContentLength); err != nil {
		return "", err
	}
	return s.receive(s.copies, response.Body, archive.SHA256())
}
