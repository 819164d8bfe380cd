// Package archive keeps the content of archives in files named by their SHA-256.
package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/storage/oci"
	"fission.local/fission/pkg/server/internal/web"
)

// pieceBytes takes all that a build writes at once, so that it packs the next piece while this one is being stored.
const pieceBytes = 256 << 10

// Store holds what users and builds have stored, and copies of what it can get again.
type Store struct {
	// OpenLibrary opens the archives of runtimes' libraries. The builder sets it.
	OpenLibrary func(ctx context.Context, archive api.Archive) (path string, err error)

	// Images opens the archives that are images.
	Images *oci.Images

	stored, copies, partial string // Folders. Copies are of literals and of what was downloaded.
	maxBytes                int64
	guard                   Guard
	bucket                  *bucket.Bucket
	fetching                singleflight.Group

	// renewing keeps collection from removing a file whose age is being renewed.
	renewing sync.Mutex
	// verified maps a path to the size and time with which its content last matched its name.
	verified sync.Map
}

// Config configures a Store.
type Config struct {
	Dir      string
	MaxBytes int64
	// Guard says from where archives may be downloaded.
	Guard Guard
	// Bucket, if set, keeps what is stored.
	Bucket *bucket.Bucket
}

// New opens a folder of archives, or makes it.
func New(config Config) (*Store, error) {
	dir := filepath.Join(config.Dir, "v1")
	s := &Store{
		stored: filepath.Join(dir, "stored"), copies: filepath.Join(dir, "copies"), partial: filepath.Join(dir, "partial"),
		maxBytes: config.MaxBytes, guard: config.Guard, bucket: config.Bucket.Folder("v1"),
	}
	return s, errors.Join(os.RemoveAll(s.partial), os.MkdirAll(s.stored, 0o700), os.MkdirAll(s.copies, 0o700),
		os.MkdirAll(s.partial, 0o700))
}

// Put stores content durably. If wantID is not "", it refuses content with another SHA-256.
func (s *Store) Put(content io.Reader, wantID string) (api.ArchiveInfo, error) {
	id, err := s.receive(s.stored, content, wantID, s.bucket)
	if err != nil {
		return api.ArchiveInfo{}, err
	}
	return s.Keep(id)
}

// receive moves content into a folder once all of it has arrived, and is in the bucket if one is given.
func (s *Store) receive(dir string, content io.Reader, wantID string, also *bucket.Bucket) (id string, err error) {
	file, err := os.CreateTemp(s.partial, "")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	digest := sha256.New()
	piece := make([]byte, pieceBytes)
	size, err := io.CopyBuffer(io.MultiWriter(file, digest), io.LimitReader(content, s.maxBytes+1), piece)
	if err != nil {
		return "", fmt.Errorf("storing an archive: %w", err)
	}
	if err := s.CheckSize(size); err != nil {
		return "", err
	}
	id = hex.EncodeToString(digest.Sum(nil))
	if wantID != "" && !strings.EqualFold(id, wantID) {
		return "", web.Errorf(http.StatusBadRequest, "wrong checksum: the archive's SHA-256 is %s, not %s", id, wantID)
	}
	path := filepath.Join(dir, id)
	if dir == s.copies {
		// A copy that a crash damages is noticed by verify and made again.
		return id, s.place(file, path)
	}
	if also != nil {
		err = also.PutFile(id, file.Name())
	} else {
		err = file.Sync()
	}
	if err != nil {
		return "", err
	}
	if err := s.place(file, path); err != nil {
		return "", err
	}
	return id, syncFolder(dir)
}

func (s *Store) place(file *os.File, path string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	s.renewing.Lock()
	defer s.renewing.Unlock()
	s.verified.Store(path, stampOf(info))
	return os.Rename(file.Name(), path)
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// CheckSize refuses an archive that is too large.
func (s *Store) CheckSize(size int64) error {
	if size > s.maxBytes {
		return web.Errorf(http.StatusRequestEntityTooLarge,
			"the archive is larger than the limit of %d bytes (--max-archive-size)", s.maxBytes)
	}
	return nil
}

// Open is a workload.OpenArchive.
func (s *Store) Open(ctx context.Context, archive api.Archive) (path string, err error) {
	if id, ok := archive.StoredID(); ok {
		return s.Path(id)
	}
	if oci.Located(archive) {
		return s.Images.Open(ctx, archive)
	}
	if len(archive.Literal) == 0 && strings.HasPrefix(archive.URL, "fission://") {
		return s.OpenLibrary(ctx, archive)
	}
	if archive.Empty() {
		return "", errors.New("the archive is empty")
	}
	id := archive.SHA256()
	// A restore stores the content of URLs too, as they may be out of reach from here.
	for _, dir := range []string{s.copies, s.stored} {
		if path = filepath.Join(dir, id); validID(id) && s.verify(path) == nil {
			return path, nil
		}
	}
	if len(archive.Literal) == 0 && s.bucket != nil {
		if path, err = s.Path(id); err == nil {
			return path, nil
		}
	}
	if len(archive.Literal) > 0 {
		id, err = s.receive(s.copies, bytes.NewReader(archive.Literal), "", nil)
	} else if id, err = s.download(ctx, archive); err != nil {
		return "", fmt.Errorf("downloading %s: %w", download.Shown(archive.URL), err)
	}
	return filepath.Join(s.copies, id), err
}

func validID(id string) bool {
	_, ok := api.StoredArchive(id).StoredID()
	return ok
}

// NotFound is the refusal of an id that the store lacks.
func NotFound(id string) error {
	return web.Errorf(http.StatusNotFound,
		"archive %q is not in this installation: upload it, or deploy its code again", id)
}

// Path returns the file with a stored archive, once its content is known to be intact.
func (s *Store) Path(id string) (string, error) {
	if !validID(id) {
		return "", NotFound(id)
	}
	path := filepath.Join(s.stored, strings.ToLower(id))
	err := s.verify(path)
	if err != nil && s.bucket != nil {
		err = s.fetch(strings.ToLower(id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", NotFound(id)
	}
	return path, err
}

type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// verify reads a file once for each run of the server, and again if it has changed.
func (s *Store) verify(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if known, _ := s.verified.Load(path); known == stampOf(info) {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return err
	}
	if id := filepath.Base(path); hex.EncodeToString(digest.Sum(nil)) != id {
		// A client that is told "not found" uploads the content again.
		return web.Errorf(http.StatusNotFound, "archive %q is damaged on the server's disk: deploy its code again", id)
	}
	s.verified.Store(path, stampOf(info))
	return nil
}

// Keep resets a stored archive's age, so that it is not collected for a while.
func (s *Store) Keep(id string) (api.ArchiveInfo, error) {
	path, err := s.Path(id)
	if err != nil {
		return api.ArchiveInfo{}, err
	}
	s.renewing.Lock()
	defer s.renewing.Unlock()
	err = os.Chtimes(path, time.Time{}, time.Now())
	if err == nil && s.bucket != nil {
		err = s.bucket.Stat(strings.ToLower(id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return api.ArchiveInfo{}, NotFound(id)
	} else if err != nil {
		return api.ArchiveInfo{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return api.ArchiveInfo{}, err
	}
	s.verified.Store(path, stampOf(info))
	return describe(info), nil
}

func describe(info fs.FileInfo) api.ArchiveInfo {
	return api.ArchiveInfo{ID: info.Name(), Size: info.Size(), Uploaded: info.ModTime()}
}

// List describes the stored archives.
func (s *Store) List() ([]api.ArchiveInfo, error) {
	if s.bucket != nil {
		return s.listBucket()
	}
	entries, err := os.ReadDir(s.stored)
	infos := []api.ArchiveInfo{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, describe(info))
		}
	}
	return infos, err
}

// Delete removes a stored archive.
func (s *Store) Delete(id string) error {
	if !validID(id) {
		return NotFound(id)
	}
	id = strings.ToLower(id)
	err := s.remove(filepath.Join(s.stored, id))
	if s.bucket != nil {
		err = cmp.Or(s.bucket.Stat(id), s.bucket.Remove(id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return NotFound(id)
	}
	return err
}

func (s *Store) remove(path string) error {
	s.verified.Delete(path)
	return os.Remove(path)
}
