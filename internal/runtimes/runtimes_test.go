package runtimes

import (
	"io/fs"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

func TestEveryRuntimeIsCompleteAndKnownToTheAPI(t *testing.T) {
	for _, runtime := range All() {
		environment := &api.Environment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "e"}}
		environment.Spec.Runtime.Builtin = runtime.Name
		api.Default(environment)
		if err := api.Validate(environment); err != nil {
			t.Error(err)
		}
		if runtime.ServersOnly {
			if api.BuiltinFor("fission/"+string(runtime.Name)+"-env") != "" || runtime.Program == nil || runtime.Detect == nil {
				t.Errorf("%s must run servers, and cannot stand in for an image that runs functions", runtime.Name)
			}
			continue
		}
		if image := "ghcr.io/fission/" + string(runtime.Name) + "-env"; api.BuiltinFor(image) != runtime.Name {
			t.Errorf("%s is not a well-known image", image)
		}
		templates, _ := fs.Glob(runtime.Scaffold.Files, "scaffold/*.tmpl")
		if runtime.Image == "" || runtime.Build == nil || runtime.NeedsBuild == nil || runtime.Requests == 0 ||
			len(templates) == 0 || (runtime.Interpreter == nil) == (runtime.Program == nil) ||
			!slices.Equal(Recognize(runtime.DefaultFile), []api.Builtin{runtime.Name}) {
			t.Errorf("the descriptor is incomplete: %+v", runtime)
		}
	}
}

func TestAProcfilesWebLineIsTheCommand(t *testing.T) {
	for _, c := range []struct {
		runtime                 api.Builtin
		name, procfile, command string
	}{
		{api.Binary, "Procfile", "# web: no\nworker: work\nweb:  serve --bind :$PORT \n", "serve --bind :$PORT"},
		{api.Binary, "procfile", "\uFEFFweb: serve\r\n", "serve"},
		{api.Binary, "Procfile", "worker: work\n", ""},
		{api.Python, "Procfile", "web: gunicorn app:app", "gunicorn app:app"},
		{api.Go, "Procfile", "web: bin/shop", "bin/shop"},
		{api.Go, "Procfile", "web: go run .", ""},
	} {
		dir := t.TempDir()
		err := os.CopyFS(dir, fstest.MapFS{
			c.name: {Data: []byte(c.procfile)}, "main.go": {Data: []byte("package main\nfunc main() {}")},
		})
		if err != nil {
			t.Fatal(err)
		}
		if project, err := Detect(c.runtime, dir); err != nil || project.Command != c.command {
			t.Errorf("%q gave %+v, %v", c.procfile, project, err)
		}
	}
}
