package recipe

import (
	"strings"
	"testing"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

func TestOnlyTheImportedSourceIsSparedItsBuildScript(t *testing.T) {
	prereq.Programs(t, "node", "npm")
	source := zipped(files{
		"package.json": `{"scripts": {"build": "exit 1"}}`, "index.js": "module.exports = async () => ({status: 200})",
	})
	pkg := &api.Package{Spec: api.PackageSpec{Source: api.Archive{Literal: []byte(source)}}}
	for imported, wantFailure := range map[string]bool{pkg.Spec.Source.SHA256(): false, "an earlier source": true} {
		pkg.Annotations = map[string]string{api.ImportedSourceAnnotation: imported}
		job := NewJob(driver.Build{Package: pkg, Environment: &api.Environment{}}, api.Node, limits.Limits{})
		if _, log, failed := build(t, job, source); failed != wantFailure || !strings.Contains(log, `"build" script`) {
			t.Errorf("with %q imported:\n%s", imported, log)
		}
	}
}
