// Package oci makes deployment archives of the files of OCI images.
package oci

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/singleflight"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/internal/download"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

const (
	pullTimeout = 15 * time.Minute
	// keptFor is how long an unused zip stays. It can be made again.
	keptFor = 7 * 24 * time.Hour
)

// Images pulls images, and keeps their files as zips in Dir. Its errors have the
// status 400 or 413 if the image is at fault, and not the way to it.
type Images struct {
	Dir string
	// Cache has the pull secrets.
	Cache  *store.Cache
	Guard  download.Guard
	Limits limits.Limits

	pulls singleflight.Group
}

// Pin fills in the digest that an image's tag has now, so that all instances, and
// later rollbacks, get the same files. If that fails, so does Open, which says why.
func (im *Images) Pin(ctx context.Context, namespace string, image *api.OCIArchive) {
	if digest, err := im.digestOf(ctx, source{namespace, *image}); err == nil {
		image.Digest = digest
	}
}

// Open returns the path of the zip for an archive that Locate made.
func (im *Images) Open(ctx context.Context, located api.Archive) (path string, err error) {
	s, err := sourceOf(located)
	if err != nil {
		return "", err
	}
	if s.Digest, err = im.digestOf(ctx, s); err == nil {
		path, err = im.openPinned(ctx, s)
	}
	if err != nil {
		return "", fmt.Errorf("pulling %s: %w", s.Image, err)
	}
	return path, nil
}

func (im *Images) openPinned(ctx context.Context, s source) (string, error) {
	// Namespaces share no zip, so each must have been allowed to pull the image.
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", s.Namespace, s.Digest, s.SubPath))
	path := filepath.Join(im.Dir, fmt.Sprintf("%x.zip", key))
	if os.Chtimes(path, time.Time{}, time.Now()) == nil {
		return path, nil
	}
	// A pull outlasts the caller that began it, as others may be waiting for it.
	pulled := im.pulls.DoChan(path, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pullTimeout)
		defer cancel()
		return nil, im.pull(ctx, s, path)
	})
	select {
	case result := <-pulled:
		return path, result.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (im *Images) pull(ctx context.Context, s source, path string) error {
	image, err := im.fetch(ctx, s)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(im.Dir, 0o700); err != nil {
		return err
	}
	im.removeUnused()
	return atomicfile.Write(path, func(file *os.File) error {
		return writeZip(file, image, s.SubPath, im.Dir, im.Limits.WithDefaults())
	})
}

func (im *Images) removeUnused() {
	entries, _ := os.ReadDir(im.Dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor {
			_ = os.Remove(filepath.Join(im.Dir, entry.Name()))
		}
	}
}
