package oci

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/internal/web"
)

// files is an image's file system, by absolute path. The contents are first gathered in
// one scratch file, since a hard link may name a file that came earlier or outside the subPath.
type files map[string]file

type file struct {
	*tar.Header
	content *io.SectionReader
}

func tooLarge(what string, limit int64, flag string) error {
	return web.Errorf(http.StatusRequestEntityTooLarge,
		"the image has more than the limit of %d %s (%s)", limit, what, flag)
}

// writeZip packs one folder of an image. The limits on an archive hold for the whole image.
func writeZip(to io.Writer, image v1.Image, subPath, scratchDir string, bounds limits.Limits) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	budget := bounds.ArchiveBytes
	for _, layer := range manifest.Layers {
		if budget -= layer.Size; budget < 0 || layer.Size < 0 {
			return tooLarge("bytes", bounds.ArchiveBytes, "--max-archive-size")
		}
	}
	scratch, err := os.CreateTemp(scratchDir, "files-")
	if err != nil {
		return err
	}
	defer scratch.Close()
	_ = os.Remove(scratch.Name()) // It lasts until it is closed.
	all, err := readFiles(image, scratch, bounds)
	if err != nil {
		return err
	}
	if !all.fit(bounds.UnpackedBytes) {
		return tooLarge("bytes unpacked", bounds.UnpackedBytes, "--max-unpacked-size")
	}
	return all.writeFolder(zip.NewWriter(to), path.Join("/", subPath))
}

func readFiles(image v1.Image, scratch *os.File, bounds limits.Limits) (files, error) {
	flattened := mutate.Extract(image)
	defer flattened.Close()
	all, reader, offset := files{}, tar.NewReader(flattened), int64(0)
	for {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			// A layer's wrong digest is reported only after the end of the tar.
			_, err = io.Copy(io.Discard, flattened)
			return all, err
		case err != nil:
			return nil, err
		case len(all) >= bounds.UnpackedEntries:
			return nil, tooLarge("entries", int64(bounds.UnpackedEntries), "--max-unpacked-entries")
		case header.Size > bounds.UnpackedBytes-offset:
			return nil, tooLarge("bytes unpacked", bounds.UnpackedBytes, "--max-unpacked-size")
		}
		size, err := io.Copy(scratch, reader)
		if err != nil {
			return nil, err
		}
		header.PAXRecords = nil // They may be large, and a zip has no place for them.
		if name := path.Join("/", header.Name); all[name].Header == nil {
			all[name] = file{header, io.NewSectionReader(scratch, offset, size)}
		}
		offset += size
	}
}

// fit counts a file again for each hard link to it, as a zip must repeat it.
func (all files) fit(budget int64) bool {
	for _, entry := range all {
		if entry.Typeflag == tar.TypeLink {
			entry = all[path.Join("/", entry.Linkname)]
		}
		if entry.Header != nil {
			budget -= entry.Size
		}
	}
	return budget >= 0
}

func (all files) writeFolder(archive *zip.Writer, folder string) error {
	empty := true
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if inside, ok := strings.CutPrefix(name, strings.TrimSuffix(folder, "/")+"/"); ok && inside != "" {
			if err := all.write(archive, name, inside, folder); err != nil {
				return err
			}
			empty = false
		}
	}
	if empty {
		return web.Errorf(http.StatusBadRequest, "the image has no files in %s (oci.subPath)", folder)
	}
	return archive.Close()
}

func (all files) write(archive *zip.Writer, name, inside, folder string) error {
	entry := all[name]
	if entry.Typeflag == tar.TypeLink {
		if entry = all[path.Join("/", entry.Linkname)]; entry.Header == nil || entry.Typeflag == tar.TypeLink {
			return web.Errorf(http.StatusBadRequest, "the image's %s is a hard link to a file that it no longer has", name)
		}
	}
	header := &zip.FileHeader{Name: inside, Method: zip.Deflate}
	var content io.Reader = io.NewSectionReader(entry.content, 0, entry.content.Size())
	switch entry.Typeflag {
	case tar.TypeDir:
		header.Name += "/"
	case tar.TypeSymlink:
		target := entry.Linkname
		if path.IsAbs(target) {
			target, _ = filepath.Rel(path.Dir(name), target)
		}
		if !filepath.IsLocal(path.Join(path.Dir(inside), target)) {
			return web.Errorf(http.StatusBadRequest, "the image's %s links to %s, outside %s", name, entry.Linkname, folder)
		}
		content = strings.NewReader(target)
	case tar.TypeReg:
	default:
		return nil // Devices and pipes are no part of any code.
	}
	header.SetMode(entry.FileInfo().Mode() & (fs.ModeType | fs.ModePerm))
	to, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(to, content)
	}
	if err != nil {
		return fmt.Errorf("packing %s: %w", name, err)
	}
	return nil
}
