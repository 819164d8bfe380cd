package builder

import (
	"archive/zip"
	"bytes"
	"io"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func zipWith(name, content string) string {
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	entry, _ := writer.Create(name)
	_, _ = io.WriteString(entry, content)
	_ = writer.Close()
	return buffer.String()
}

func TestOnlyAPackageWithSomethingToBuildWaitsForASlot(t *testing.T) {
	for _, c := range []struct {
		runtime                api.Builtin
		file, content, command string
		waits                  bool
	}{
		{runtime: api.Node, file: "app/index.js"},
		{runtime: api.Node, file: "package.json", content: `{"name": "a"}`, command: "build"},
		{runtime: api.Python, file: "main.py"},
		{runtime: api.Binary, file: "main.sh"},
		{runtime: api.Node, file: "app/package.json", content: `{"dependencies": {"ws": "8"}}`, waits: true},
		{runtime: api.Node, file: "index.ts", waits: true},
		{runtime: api.Node, file: "index.js", command: "./build.sh", waits: true},
		{runtime: api.Python, file: "requirements.txt", content: "flask", waits: true},
		{runtime: api.Go, file: "main.go", waits: true},
	} {
		withRig(t, func(r *rig) {
			r.stop()
			r.config.Archives, _ = archive.New(archive.Config{Dir: r.TempDir(), MaxBytes: 1 << 20})
			r.start()
			environment := &api.Environment{ObjectMeta: named("builtin")}
			environment.Spec.Runtime.Builtin = c.runtime
			r.settle(r.config.Store.Create(r.Context(), environment))
			r.create("slow", "hang")
			r.create("p", zipWith(c.file, c.content), func(pkg *api.Package) {
				pkg.Spec.Environment.Name, pkg.Spec.BuildCommand = "builtin", c.command
			})
			status := store.Get[*api.Package](r.config.Cache, "default", "p").Status
			if c.waits {
				r.want("p", api.BuildPending, "", "--max-builds")
			} else if status.BuildStatus == api.BuildPending {
				r.Errorf("%+v: %s", c, status.BuildLog)
			}
		})
	}
}
