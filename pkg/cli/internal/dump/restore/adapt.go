package restore

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"strings"

	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/cli/internal/dump/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Adapt changes what code written for Fission's images needs in order to do the same on
// our runtimes. RunsImages says whether the installation runs the images that remain.
func Adapt(ctx context.Context, s *snapshot.Snapshot, spool *snapshot.Spool, runsImages bool) error {
	if s.Origin == snapshot.Own {
		return nil
	}
	a := &adapter{s, s.Objects(), spool, runsImages}
	for _, entry := range s.Entries {
		switch obj := entry.Object.(type) {
		case *api.Package:
			a.rebuildPlugin(entry, obj)
		case *api.Function:
			if err := a.entrypoint(ctx, entry, &obj.Spec); err != nil {
				return err
			}
		}
	}
	return nil
}

type adapter struct {
	snapshot   *snapshot.Snapshot
	objects    map[snapshot.ID]api.Object
	spool      *snapshot.Spool
	runsImages bool
}

// runtime is the built-in runtime that will stand in for an environment's image, if any.
func (a *adapter) runtime(reference api.Reference) (builtin api.Builtin, version int) {
	environment, ok := a.objects[snapshot.Referred(api.KindEnvironment, reference)].(*api.Environment)
	if !ok {
		return "", 0
	}
	if !a.runsImages {
		builtin = api.BuiltinFor(environment.Spec.Runtime.Image)
	}
	return cmp.Or(environment.Spec.Runtime.Builtin, builtin), environment.Spec.Version
}

// rebuildPlugin is for Go, where Fission's image loaded plugins and our runtime starts executables.
func (a *adapter) rebuildPlugin(entry *snapshot.Entry, pkg *api.Package) {
	switch builtin, _ := a.runtime(pkg.Spec.Environment); {
	case builtin != api.Go || pkg.Spec.Deployment.Empty():
	case pkg.Spec.Source.Empty():
		entry.Note("it holds a Go plugin and no source, which the built-in runtime cannot run: deploy it again with --src")
	default:
		pkg.Spec.Deployment, pkg.Status = api.Archive{}, api.PackageStatus{BuildStatus: api.BuildPending}
		entry.Note("it held a Go plugin, and will be built again from its source")
	}
}

func (a *adapter) entrypoint(ctx context.Context, entry *snapshot.Entry, spec *api.FunctionSpec) error {
	builtin, version := a.runtime(spec.Environment)
	pkg, ok := a.objects[snapshot.Referred(api.KindPackage, spec.Package.PackageRef.Reference)].(*api.Package)
	was := spec.Package.FunctionName
	ignored := builtin != "" && version == 1 && was != ""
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
	case inUserModule && files != nil && hasModule(files, "user") && !hasModule(files, "main"):
		spec.Package.FunctionName = "user." + cmp.Or(was, "main")
		entry.Note("the entrypoint %q meant %q, and now says so", was, spec.Package.FunctionName)
	}
	return nil
}

func hasModule(files fs.FS, name string) bool {
	_, noFile := fs.Stat(files, name+".py")
	_, noFolder := fs.Stat(files, name+"/__init__.py")
	return noFile == nil || noFolder == nil
}

// files shows a package's code if it is a zip, and is nil for a single file or a missing archive.
func (a *adapter) files(ctx context.Context, pkg *api.Package) (_ fs.FS, err error) {
	code := pkg.Spec.Deployment
	if code.Empty() {
		code = pkg.Spec.Source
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
