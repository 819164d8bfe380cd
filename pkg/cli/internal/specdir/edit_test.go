package specdir

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fission.local/fission/pkg/server/api"
)

func TestEditChangesOnlyWhatDiffers(t *testing.T) {
	enter(t, `kind: ArchiveUploadSpec
name: old
include: [hello.js]
---
# The greeter.
kind: Function
metadata: {name: hello}
spec:
  Concurrency: 5 # No more, for the database's sake.
  <<: {retainPods: 2}
  functionTimeout: 30
  environment: {name: node}
`)
	d, err := Read(Options{Path: "specs", Namespace: "here"})
	if err != nil {
		t.Fatal(err)
	}
	function := Objects[*api.Function](d)[0].DeepCopy()
	function.Spec.Concurrency, function.Spec.RetainPods, function.Spec.FunctionTimeout = 7, 0, 0
	function.Spec.Secrets = []api.Reference{{Namespace: "here", Name: "no"}}
	var edit Edit
	edit.Remove(d.Uploads[0].Source)
	edit.Append("specs/app.yaml", &Upload{Name: "new", Include: []string{"*.js"}})
	edit.Replace(d.Documents[0], function)
	if err := edit.Write(); err != nil {
		t.Fatal(err)
	}
	const want = `# The greeter.
kind: Function
metadata: {name: hello}
spec:
  Concurrency: 7 # No more, for the database's sake.
  <<: {retainPods: 2}
  environment: {name: node}
  retainPods: null
  secrets:
  - name: "no"
---
apiVersion: fission.io/v1
kind: ArchiveUploadSpec
name: new
include:
- '*.js'
`
	if got, _ := os.ReadFile("specs/app.yaml"); string(got) != want {
		t.Error(cmp.Diff(want, string(got)))
	}
}
