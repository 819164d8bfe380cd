package specdir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// Load reads, checks and packs a directory. Close what it returns, even beside an error.
func Load(options Options, references bool) (*Directory, error) {
	d, err := Read(options)
	if err != nil {
		return d, err
	}
	if err := d.Check(references); err != nil {
		return d, err
	}
	return d, d.Pack()
}

// Pack makes the archive of each upload, and puts it in the packages that name it.
func (d *Directory) Pack() error {
	failures := make([]error, len(d.Uploads))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, upload := range d.Uploads {
		group.Go(func() error {
			upload.content, failures[i] = code.Pack(code.Input{
				Dir: d.rootOf(upload), Include: upload.Include, Exclude: upload.Exclude, Project: upload.Project,
			})
			return nil
		})
	}
	_ = group.Wait()
	var problems Problems
	for i, err := range failures {
		d.warnOfTwoZips(d.Uploads[i])
		if err != nil {
			problems = append(problems, d.Uploads[i].Problem(d.includeField(), "%v", err))
		}
	}
	for _, document := range d.Documents {
		if pkg, ok := document.Object.(*api.Package); ok {
			problems = append(problems, d.fillArchives(document.Source, pkg)...)
		}
	}
	d.settleLeftOut()
	return problems.Err()
}

func (d *Directory) rootOf(upload *Upload) string {
	if d.Path != "" && upload.isZipIn(".") {
		return "." // Fission looks for a single zip in the working directory first.
	}
	return d.statedRoot(upload)
}

// isZipIn reports whether all that the upload includes is one zip, which is in this folder.
func (u *Upload) isZipIn(folder string) bool {
	if u.Project || len(u.Include) != 1 || filepath.IsAbs(u.Include[0]) {
		return false
	}
	path := filepath.Join(folder, u.Include[0])
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return pack.IsZip(file)
}

// warnOfTwoZips tells which file is used where the working directory hides another of the same name.
func (d *Directory) warnOfTwoZips(upload *Upload) {
	if d.rootOf(upload) == d.statedRoot(upload) {
		return
	}
	hidden := filepath.Join(d.statedRoot(upload), upload.Include[0])
	used, _ := os.Stat(upload.Include[0])
	if other, err := os.Stat(hidden); err == nil && !os.SameFile(used, other) {
		d.Warnings = append(d.Warnings, upload.Problem("include",
			"%s is taken from the working directory, and not from %s", upload.Include[0], hidden))
	}
}

func (d *Directory) statedRoot(upload *Upload) string {
	if upload.Project && !filepath.IsAbs(upload.RootDir) {
		return filepath.Join(d.Root, upload.RootDir)
	} else if upload.RootDir != "" {
		return upload.RootDir
	}
	return d.Root
}

// UploadOf returns the upload that an archive names, or nil.
func (d *Directory) UploadOf(archive api.Archive) *Upload {
	name, local := uploadName(archive)
	if i := slices.IndexFunc(d.Uploads, func(upload *Upload) bool { return local && upload.Name == name }); i >= 0 {
		return d.Uploads[i]
	}
	return nil
}

// SourceOf returns a function's package in a packed directory, and the folder that its archive's paths
// start from. The folder is "" if the code is not among the uploads.
func (d *Directory) SourceOf(fn *api.Function) (*api.Package, string) {
	for _, pkg := range Objects[*api.Package](d) {
		for _, upload := range d.Uploads {
			sum := cmp.Or(pkg.Spec.Source.SHA256(), pkg.Spec.Deployment.SHA256())
			if (api.Reference{Namespace: pkg.Namespace, Name: pkg.Name}) != fn.Spec.Package.PackageRef.Reference ||
				upload.content == nil || upload.content.Archive.SHA256() != sum {
				continue
			}
			folder, _ := filepath.Abs(d.rootOf(upload))
			if !upload.Project { // Each included path is packed under its own name.
				folder = filepath.Dir(filepath.Join(folder, upload.Include[0]))
			}
			return pkg, folder
		}
	}
	return nil, ""
}

// Uses reports whether a package names the upload.
func (d *Directory) Uses(upload *Upload) bool {
	return slices.ContainsFunc(Objects[*api.Package](d), upload.IsIn)
}

// IsIn reports whether the package names the upload.
func (u *Upload) IsIn(pkg *api.Package) bool {
	return slices.ContainsFunc(archivesOf(pkg), func(archive archiveField) bool {
		name, local := uploadName(*archive.Archive)
		return local && name == u.Name
	})
}

func (d *Directory) fillArchives(source Source, pkg *api.Package) (problems Problems) {
	for _, archive := range archivesOf(pkg) {
		upload := d.UploadOf(*archive.Archive)
		if upload == nil || upload.content == nil {
			continue
		}
		packed := upload.content.Archive
		if stated := archive.Checksum.Sum; stated != "" && !strings.EqualFold(stated, packed.SHA256()) {
			problems = append(problems, source.Problem(archive.field+".checksum.sum",
				"does not match: the SHA-256 of %s is %s", archive.URL, packed.SHA256()))
		}
		*archive.Archive = packed
	}
	return problems
}

// Send uploads the archives of these packages that are too large to be literals. It calls
// report with each one, and whether the cluster lacked it.
func (d *Directory) Send(
	ctx context.Context, client *api.Client, streams *term.Streams,
	packages []*api.Package, report func(upload *Upload, sent bool),
) error {
	for _, upload := range d.Uploads {
		if upload.content == nil { // It only names what to watch.
			continue
		}
		packed := upload.content.Archive
		holds := func(pkg *api.Package) bool {
			return pkg.Spec.Source.URL == packed.URL || pkg.Spec.Deployment.URL == packed.URL
		}
		if _, large := packed.StoredID(); !large || !slices.ContainsFunc(packages, holds) {
			continue
		}
		sent, err := upload.content.Upload(ctx, client, streams)
		if err != nil {
			return Problems{upload.Problem("include", "%v", err)}
		}
		report(upload, sent)
	}
	return nil
}

// Close releases the packed archives.
func (d *Directory) Close() {
	for _, upload := range d.Uploads {
		if upload.content != nil {
			upload.content.Close()
		}
	}
}

// Digest is equal for packed directories that deploy the same and warn of the same.
func (d *Directory) Digest() string {
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	// Plain data always encodes, and a hash takes all that it is given.
	_ = encoder.Encode([]any{d.Deployment, Objects[api.Object](d), d.Warnings, d.DevSecret})
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// archiveField is one of a package's two archives.
type archiveField struct {
	*api.Archive
	field string
}

func archivesOf(pkg *api.Package) []archiveField {
	return []archiveField{{&pkg.Spec.Source, "spec.source"}, {&pkg.Spec.Deployment, "spec.deployment"}}
}

func uploadName(archive api.Archive) (name string, local bool) {
	scheme, name, found := strings.Cut(archive.URL, "://")
	return name, found && len(archive.Literal) == 0 && strings.EqualFold(scheme+"://", uploadScheme)
}
