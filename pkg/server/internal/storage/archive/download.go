package archive

import (
	"context"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/server/api"
)

// Guard says from where archives may be downloaded.
type Guard = download.Guard

func (s *Store) download(ctx context.Context, archive api.Archive) (id string, err error) {
	response, err := s.guard.Get(ctx, archive.URL)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if err := s.CheckSize(response.ContentLength); err != nil {
		return "", err
	}
	return s.receive(s.copies, response.Body, archive.SHA256(), nil)
}
