package restore

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Adapter changes what code written for Fission's images needs in order to do the same on our runtimes.
type Adapter struct {
	snapshot *snapshot.Snapshot
	// images holds the image that each environment had in the dump.
	images     map[snapshot.ID]string
	objects    map[snapshot.ID]api.Object
	spool      *snapshot.Spool
	runsImages bool
}

// Adapt makes the changes. RunsImages says whether the installation runs the images that remain.
func (a *Adapter) Adapt(ctx context.Context, spool *snapshot.Spool, runsImages bool) error {
	if a.snapshot.Origin == snapshot.Own {
		return nil
	}
	a.objects, a.spool, a.runsImages = a.snapshot.Objects(), spool, runsImages
	for _, entry := range a.snapshot.Entries {
		switch obj := entry.Object.(type) {
		case *api.Package:
			a.rebuildPlugin(entry, obj)
			a.markImported(obj)
		case *api.Function:
			if err := a.entrypoint(ctx, entry, &obj.Spec); err != nil {
				return err
			}
		}
	}
	return nil
}

// runtime is the built-in runtime that will stand in for an environment's image, if any.
func (a *Adapter) runtime(reference api.Reference) (builtin api.Builtin, loadCall int) {
	environment, ok := a.objects[reference.Key(api.KindEnvironment)].(*api.Environment)
	if !ok {
		return "", 0
	}
	if !a.runsImages {
		builtin = api.BuiltinFor(environment.Spec.Runtime.Image)
	}
	return cmp.Or(environment.Spec.Runtime.Builtin, builtin), environment.Spec.Version
}

// markImported is for Node, where Fission's builder ran "npm install" and nothing else.
func (a *Adapter) markImported(pkg *api.Package) {
	if builtin, _ := a.runtime(pkg.Spec.Environment); builtin == api.Node && pkg.Spec.Source.SHA256() != "" {
		metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.ImportedSourceAnnotation, pkg.Spec.Source.SHA256())
	}
}

// rebuildPlugin is for Go, where Fission's image loaded plugins and our runtime starts executables.
func (a *Adapter) rebuildPlugin(entry *snapshot.Entry, pkg *api.Package) {
	switch builtin, _ := a.runtime(pkg.Spec.Environment); {
	case builtin != api.Go || pkg.Spec.Deployment.Empty():
	case pkg.Spec.Source.Empty():
		entry.Note("it holds a Go plugin and no source, which the built-in runtime cannot run: deploy it again with --src")
	default:
		pkg.Spec.Deployment, pkg.Status = api.Archive{}, api.PackageStatus{BuildStatus: api.BuildPending}
		entry.Note("it held a Go plugin, and will be built again from its source")
	}
}

func (a *Adapter) entrypoint(ctx context.Context, entry *snapshot.Entry, spec *api.FunctionSpec) error {
	builtin, loadCall := a.runtime(spec.Environment)
	pkg, ok := a.objects[spec.Package.PackageRef.Key(api.KindPackage)].(*api.Package)
	was := spec.Package.FunctionName
	ignored := builtin != "" && loadCall == 1 && was != ""
	inUserModule := builtin == api.Python && a.snapshot.Origin == snapshot.OldFission && !strings.Contains(was, ".")
	if !ok || !ignored && !inUserModule {
		return nil
	}
	files, err := a.files(ctx, pkg)
	switch {
	case err != nil:
		return err
	case ignored && files == nil:
		spec.Package.FunctionName = ""
		entry.Note("dropped the entrypoint %q, which an environment of version 1 was never told", was)
	case inUserModule && files != nil && a.meansUser(spec.Environment, files):
		spec.Package.FunctionName = "user." + cmp.Or(was, "main")
		entry.Note("the entrypoint %q meant %q, and now says so", was, spec.Package.FunctionName)
	}
	return nil
}

// meansUser reports whether a bare entrypoint named a function of the module "user", as it did up
// to the image 0.3.0. Today it names one of "main". For an image without a tag, the files tell.
func (a *Adapter) meansUser(environment api.Reference, files fs.FS) bool {
	_, tag, _ := strings.Cut(a.images[environment.Key(api.KindEnvironment)], ":")
	release, err := version.ParseGeneric(tag)
	early := err == nil && release.LessThan(version.MajorMinor(0, 4))
	return hasModule(files, "user") && (early || !hasModule(files, "main"))
}

func hasModule(files fs.FS, name string) bool {
	_, noFile := fs.Stat(files, name+".py")
	_, noFolder := fs.Stat(files, name+"/__init__.py")
	return noFile == nil || noFolder == nil
}

// files shows a package's code if it is a zip, and is nil for a single file or a missing archive.
func (a *Adapter) files(ctx context.Context, pkg *api.Package) (_ fs.FS, err error) {
	code := pkg.Spec.Deployment
	if code.Empty() {
		code = pkg.Spec.Source
	}
	if code.OCI != nil {
		return &zip.Reader{}, nil // It is a folder, whose files are not known here.
	}
	var content io.ReaderAt = bytes.NewReader(code.Literal)
	size := int64(len(code.Literal))
	if stored := a.snapshot.Archives[code.SHA256()]; size == 0 && stored.Open != nil {
		if content, err = a.spool.ReaderAt(ctx, stored); err != nil {
			return nil, err
		}
		size = stored.Size
	}
	if !pack.IsZip(content) {
		return nil, nil
	}
	// A zip that cannot be read is for the installation to refuse.
	files, _ := zip.NewReader(content, size)
	return cmp.Or(files, &zip.Reader{}), nil
}
