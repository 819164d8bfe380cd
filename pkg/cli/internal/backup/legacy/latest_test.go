package legacy

import (
	"encoding/json"
	"strings"
	"testing"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

func TestObjectsOfTheLatestFissionAreKeptWhole(t *testing.T) {
	const function = `"environment":{"name":"node"},"package":{"packageref":{"name":"a"}},"InvokeStrategy":{},`
	const route = `"relativeurl":"/a","methods":["GET"],"functionref":{"type":"name","name":"a"},`
	const status = `"status":{"observedGeneration":2,"conditions":[{"type":"Ready","status":"True"}]}`
	for kind, spec := range map[api.Kind][2]string{
		api.KindPackage: {`"environment":{"name":"node"},`, `"deployment":{"type":"oci","oci":{"image":"example.com/a:1",` +
			`"digest":"sha256:` + strings.Repeat("a", 64) + `","subPath":"app","imagePullSecrets":[{"name":"pull"}]}}`},
		api.KindFunction: {function, `"streaming":{"protocol":"sse","idleTimeoutSeconds":5,"maxDurationSeconds":9},` +
			`"tool":{"description":"Adds","inputSchema":{"required":["a"],"type":"object"},"toolName":"add"}`},
		api.KindHTTPTrigger: {route, `"routeConfig":{"provider":"gateway","hostnames":["a.example.com"],"path":"/a",` +
			`"gateway":{"parentRefs":[{"name":"public","namespace":"infra","sectionName":"web","port":443}]}}`},
	} {
		d := NewDocument()
		d.Release = "v1.27.0"
		object := `{"metadata":{"name":"a"},"spec":{` + spec[0] + spec[1] + `},` + status + `}`
		d.Objects[kind] = []json.RawMessage{[]byte(object)}
		s, err := Convert(d, &snapshot.Spool{})
		if err != nil {
			t.Fatal(err)
		}
		entry := s.Entries[0]
		if text, _ := json.Marshal(entry.Object); !strings.Contains(string(text), spec[1]) || len(entry.Converted) > 0 {
			t.Fatalf("got %s, converted by %q", text, entry.Converted)
		}
		if err := api.Validate(entry.Object); err != nil || s.LacksContent() {
			t.Errorf("%s cannot be restored as it is: %v", kind, err)
		}
	}
}
