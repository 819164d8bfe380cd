package spec

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Archive refers to local files by an ArchiveUploadSpec: one that names the same files, or a new one.
func (d *files) Archive(ctx context.Context, input code.Input) (api.Archive, error) {
	if _, remote := input.URL(); remote {
		return code.Remote(ctx, d.IO, input)
	}
	content, err := code.Pack(input)
	if err != nil {
		return api.Archive{}, err
	}
	content.Close()
	upload := &specdir.Upload{Exclude: input.Exclude}
	for _, pattern := range input.Include {
		if pattern, err = d.fromRoot(input.Dir, pattern); err != nil {
			return api.Archive{}, err
		}
		upload.Include = append(upload.Include, pattern)
	}
	known := slices.Concat(d.directory.Uploads, d.unsaved)
	for _, other := range known {
		if !d.dry && other.RootDir == "" && slices.Equal(other.Include, upload.Include) &&
			slices.Equal(other.Exclude, upload.Exclude) {
			return other.Archive(), nil
		}
	}
	name := command.Label(upload.Include[0], "code")
	upload.Name = name
	taken := func(other *specdir.Upload) bool { return other.Name == upload.Name }
	for count := 2; slices.ContainsFunc(known, taken); count++ {
		upload.Name = fmt.Sprintf("%s-%d", name, count)
	}
	d.unsaved = append(d.unsaved, upload)
	return upload.Archive(), nil
}

// fromRoot makes a path start from the project's folder, so that it holds in any checkout.
func (d *files) fromRoot(dir, pattern string) (string, error) {
	path := pattern
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, pathErr := filepath.Abs(path)
	root, rootErr := filepath.Abs(d.directory.Root)
	relative, err := filepath.Rel(root, path)
	// A last "." stands for a folder's contents, which Clean does not know.
	if base := filepath.Base(pattern); (base == "." || base == "..") && relative != "." {
		relative += "/."
	}
	return relative, cmp.Or(pathErr, rootErr, err)
}

// takeUploads returns the unsaved uploads that an object names, which are then its file's to hold.
func (d *files) takeUploads(obj api.Object) (taken []*specdir.Upload) {
	pkg, ok := obj.(*api.Package)
	d.unsaved = slices.DeleteFunc(d.unsaved, func(upload *specdir.Upload) bool {
		named := ok && upload.IsIn(pkg)
		if named {
			taken = append(taken, upload)
		}
		return named
	})
	return taken
}
