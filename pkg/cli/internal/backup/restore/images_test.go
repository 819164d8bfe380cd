package restore_test

import (
	"archive/zip"
	"bytes"
	"testing"

	"fission.local/fission/pkg/cli/internal/backup/restore"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// world is an environment with a package and a function, which converting changes in place.
type world struct {
	*snapshot.Snapshot
	environment *api.EnvironmentSpec
	pkg         *api.Package
	function    *api.FunctionSpec
}

func newWorld(origin snapshot.Origin, image string) world {
	environment := &api.Environment{Spec: api.EnvironmentSpec{Version: 2, Runtime: api.Runtime{Image: image}}}
	pkg := &api.Package{
		Spec: api.PackageSpec{Environment: api.Reference{Name: "it"}, Deployment: api.LiteralArchive([]byte("code"))},
	}
	fn := &api.Function{Spec: api.FunctionSpec{Environment: api.Reference{Name: "it"}}}
	fn.Spec.Package.PackageRef.Name = "it"
	s := snapshot.New(origin)
	for _, obj := range []api.Object{environment, pkg, fn} {
		obj.SetName("it")
		s.Entries = append(s.Entries, snapshot.NewEntry(obj))
	}
	return world{s, &environment.Spec, pkg, &fn.Spec}
}

func (w world) convert(t *testing.T, images restore.Images, runsImages bool) {
	if err := images.Convert(w.Snapshot).Adapt(t.Context(), nil, runsImages); err != nil {
		t.Fatal(err)
	}
}

func TestImages(t *testing.T) {
	mapping := func(from, to string) restore.Images { return restore.Images{Map: map[string]string{from: to}} }
	const builder = "fission/node-builder"
	for _, c := range []struct {
		origin      snapshot.Origin
		images      restore.Images
		image       string
		want        api.Runtime
		wantBuilder string
		warnings    int
	}{
		{snapshot.OldFission, restore.Images{}, "fission/node-env:0.3.0", api.Runtime{Builtin: api.Node}, "", 0},
		{snapshot.OldFission, restore.Images{}, "acme/node-env", api.Runtime{Image: "acme/node-env"}, builder, 0},
		{snapshot.OldFission, restore.Images{Keep: true}, "fission/node-env",
			api.Runtime{Image: "fission/node-env"}, builder, 0},
		{snapshot.OldFission, mapping("fission/node-env", "acme/node"), "fission/node-env:0.3.0",
			api.Runtime{Image: "acme/node"}, builder, 0},
		{snapshot.Fission, restore.Images{}, "fission/node-env", api.Runtime{Image: "fission/node-env"}, builder, 0},
		{snapshot.Own, mapping("host:5000/env", "node"), "host:5000/env", api.Runtime{Builtin: api.Node}, "", 0},
		{snapshot.Own, mapping("host", "node"), "host:5000/env", api.Runtime{Image: "host:5000/env"}, builder, 1},
		{snapshot.Own, mapping(builder, "acme/builder"), "acme/env", api.Runtime{Image: "acme/env"}, "acme/builder", 0},
	} {
		w := newWorld(c.origin, c.image)
		w.environment.Builder.Image = builder
		w.convert(t, c.images, true)
		if got := w.environment; got.Runtime != c.want || got.Builder.Image != c.wantBuilder || got.Version != 2 ||
			len(w.Warnings) != c.warnings {
			t.Errorf("%+v: got %+v, %q", c, got, w.Warnings)
		}
	}
}

func zipOf(names ...string) api.Archive {
	var out bytes.Buffer
	files := zip.NewWriter(&out)
	for _, name := range names {
		_, _ = files.Create(name)
	}
	files.Close()
	return api.LiteralArchive(out.Bytes())
}

func TestEntrypointsKeepTheirMeaning(t *testing.T) {
	single := api.LiteralArchive([]byte("def main(): pass"))
	for _, c := range []struct {
		image     string
		version   int
		code      api.Archive
		was, want string
	}{
		{"fission/python-env", 2, zipOf("user.py"), "main", "user.main"},
		{"fission/python-env", 2, zipOf("user/__init__.py"), "", "user.main"},
		{"fission/python-env:0.3.0", 2, zipOf("user.py", "main.py"), "run", "user.run"},
		{"fission/python-env:0.4.0", 2, zipOf("user.py", "main.py"), "run", "run"},
		{"fission/python-env:0.3.0", 2, zipOf("user.py"), "user.run", "user.run"},
		{"fission/python-env:0.3.0", 2, single, "run", "run"},
		{"fission/python-env", 1, single, "ignored", ""},
		{"acme/python-env", 1, single, "kept", "kept"},
	} {
		w := newWorld(snapshot.OldFission, c.image)
		w.environment.Version, w.pkg.Spec.Deployment, w.function.Package.FunctionName = c.version, c.code, c.was
		w.convert(t, restore.Images{}, true)
		if w.function.Package.FunctionName != c.want {
			t.Errorf("%s, %q: got %q, want %q", c.image, c.was, w.function.Package.FunctionName, c.want)
		}
	}
}

func TestGoPluginsAreBuiltAgainWhereNoImageLoadsThem(t *testing.T) {
	for _, c := range []struct {
		origin              snapshot.Origin
		runsImages, rebuilt bool
	}{{snapshot.OldFission, true, true}, {snapshot.Fission, true, false}, {snapshot.Fission, false,
		true}, {snapshot.Own, false, false}} {
		w := newWorld(c.origin, "fission/go-env")
		w.pkg.Spec.Source = api.LiteralArchive([]byte("package main"))
		w.convert(t, restore.Images{}, c.runsImages)
		if w.pkg.Spec.Deployment.Empty() != c.rebuilt || w.pkg.Status.BuildStatus.InProgress() != c.rebuilt {
			t.Errorf("%+v: got %+v", c, w.pkg)
		}
	}
}
