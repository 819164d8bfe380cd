package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"fission.local/fission/pkg/server/api"
)

// With a bucket, that has every stored archive, and the local folder is a cache of it.
// An archive's age is still that of its local file, as S3 can change the time of an object only by copying it.

// fetch brings an archive from the bucket into the local folder. Callers that want the same one share the download.
func (s *Store) fetch(id string) error {
	_, err, _ := s.fetching.Do(id, func() (any, error) {
		content, err := s.bucket.Get(id)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		return s.receive(s.stored, content, id, nil)
	})
	return err
}

func (s *Store) listBucket() ([]api.ArchiveInfo, error) {
	objects, err := s.bucket.List()
	infos := []api.ArchiveInfo{}
	for _, object := range objects {
		if validID(object.Name) {
			infos = append(infos, api.ArchiveInfo{ID: object.Name, Size: object.Size, Uploaded: object.Modified})
		}
	}
	return infos, err
}

// sweepBucket removes the unused archives that the local folder has let go of, or never had.
func (s *Store) sweepBucket(users map[string]api.Key) error {
	infos, err := s.listBucket()
	for _, info := range infos {
		if _, used := users[info.ID]; used || time.Since(info.Uploaded) < gracePeriod {
			continue
		}
		s.renewing.Lock()
		if _, statErr := os.Stat(filepath.Join(s.stored, info.ID)); errors.Is(statErr, fs.ErrNotExist) {
			err = errors.Join(err, s.bucket.Remove(info.ID))
		}
		s.renewing.Unlock()
	}
	return err
}

// Upload puts the archives of a volume into the bucket, except those that are there already.
func (s *Store) Upload() error {
	entries, err := os.ReadDir(s.stored)
	for _, entry := range entries {
		if err == nil && s.bucket.Stat(entry.Name()) != nil {
			err = s.bucket.PutFile(entry.Name(), filepath.Join(s.stored, entry.Name()))
		}
	}
	return err
}
