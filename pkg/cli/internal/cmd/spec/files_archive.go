package spec

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/code"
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
	if warning := code.Warning(content.Files.Credentials()); warning != "" {
		d.IO.Warnf("%s", warning)
	}
	upload, err := d.uploadFor(input)
	if err != nil {
		return api.Archive{}, err
	}
	known := slices.Concat(d.directory.Uploads, d.unsaved)
	for _, other := range known {
		if !d.dry && other.RootDir == upload.RootDir && other.Project == upload.Project &&
			slices.Equal(other.Include, upload.Include) && slices.Equal(other.Exclude, upload.Exclude) {
			return other.Archive(), nil
		}
	}
	name := specdir.Label(upload.Include[0], "code")
	upload.Name = name
	taken := func(other *specdir.Upload) bool { return other.Name == upload.Name }
	for count := 2; slices.ContainsFunc(known, taken); count++ {
		upload.Name = fmt.Sprintf("%s-%d", name, count)
	}
	d.unsaved = append(d.unsaved, upload)
	return upload.Archive(), nil
}

// uploadFor states an input by paths that hold in any checkout.
func (d *files) uploadFor(input code.Input) (*specdir.Upload, error) {
	upload := &specdir.Upload{Exclude: input.Exclude, Project: input.Project}
	if !input.Project {
		for _, pattern := range input.Include {
			pattern, err := d.fromRoot(input.Dir, pattern)
			if err != nil {
				return nil, err
			}
			upload.Include = append(upload.Include, pattern)
		}
		return upload, nil
	}
	root, rootErr := d.fromRoot("", input.Dir)
	specs, err := filepath.Abs(d.where.Path)
	upload.Include = input.Include
	if root != "." {
		upload.RootDir = root
	}
	// The specs are no part of the app, and may hold the values of its variables.
	if inside, found := strings.CutPrefix(specs, input.Dir+"/"); found {
		upload.Exclude = append(upload.Exclude, "./"+inside)
	}
	return upload, cmp.Or(rootErr, err)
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
