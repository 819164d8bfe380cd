package snapshot_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

func decode(kind api.Kind, text string) *snapshot.Entry {
	sum := api.LiteralArchive([]byte("hi")).SHA256()
	return snapshot.Decode(kind, json.RawMessage(strings.ReplaceAll(text, "SUM", sum)))
}

func TestDifference(t *testing.T) {
	const source = `"source":{"literal":"c3Jj"}`
	for _, c := range []struct {
		kind                   api.Kind
		existing, dumped, want string
	}{
		{api.KindFunction, `{"metadata":{"uid":"1","resourceVersion":"7"},` +
			`"spec":{"package":{"packageref":{"resourceversion":"3"}}},"status":{"conditions":[{"type":"Ready"}]}}`, `{}`, ""},
		{api.KindFunction, `{"spec":{"idletimeout":0}}`, `{}`, "spec.idletimeout"},
		{api.KindFunction, `{}`, `{"metadata":{"labels":{"team":"a"}}}`, "metadata.labels.team"},
		{api.KindHTTPTrigger, `{"spec":{"relativeurl":"/a","methods":["GET"]}}`, `{"spec":{"relativeurl":"a"}}`, ""},
		{api.KindSecret, `{"type":"Opaque","data":{"key":"b25l"}}`, `{"stringData":{"key":"one"}}`, ""},
		{api.KindSecret, `{"data":{"key":"b25l"}}`, `{"stringData":{"key":"two"}}`, "data.key"},
		{api.KindPackage, `{"spec":{"deployment":{"literal":"aGk="}}}`,
			`{"spec":{"deployment":{"url":"fission://archives/SUM"}}}`, ""},
		{api.KindPackage, `{"spec":{"deployment":{"url":"http://a/b"}}}`,
			`{"spec":{"deployment":{"url":"http://a/b","checksum":{"sum":"SUM"}}}}`, ""},
		{api.KindPackage, `{"spec":{"deployment":{"url":"http://a/b"}}}`, `{"spec":{"deployment":{"url":"http://a/c"}}}`,
			"spec.deployment.url"},
		{api.KindPackage, `{"spec":{"deployment":{"literal":"aGk="}}}`, `{"spec":{"deployment":{"literal":"aG8="}}}`,
			"spec.deployment.literal"},
		{api.KindPackage, `{"spec":{"deployment":{"literal":"aGk="}}}`, `{"spec":{"source":{"literal":"aGk="}}}`,
			"spec.source.literal"},
		{api.KindPackage, `{"spec":{` + source + `,"deployment":{"literal":"aGk="}}}`, `{"spec":{` + source + `}}`, ""},
		{api.KindPackage, `{"spec":{` + source + `,"deployment":{"literal":"aGk="}},"status":{"buildInputs":"arm"}}`,
			`{"spec":{` + source + `,"deployment":{"literal":"aG8="}},"status":{"buildInputs":"amd"}}`, ""},
		{api.KindPackage, `{"spec":{` + source + `,"deployment":{"literal":"aGk="}}}`,
			`{"spec":{` + source + `,"deployment":{"literal":"aG8="}}}`, "spec.deployment.literal"},
		{api.KindPackage, `{"spec":{"deployment":{"oci":{"image":"a:1","digest":"sha256:0"}}}}`,
			`{"spec":{"deployment":{"oci":{"image":"a:1"}}}}`, ""},
		{api.KindPackage, `{"spec":{"deployment":{"oci":{"image":"a:1"}}}}`,
			`{"spec":{"deployment":{"oci":{"image":"a:2"}}}}`, "spec.deployment.oci.image"},
	} {
		if got := snapshot.Difference(decode(c.kind, c.existing).Object, decode(c.kind, c.dumped).Object); got != c.want {
			t.Errorf("%s against %s: got %q, want %q", c.existing, c.dumped, got, c.want)
		}
	}
}

func TestDecodeLosesNothingSilently(t *testing.T) {
	entry := decode(api.KindFunction,
		`{"metadata":{"name":"f"},"spec":{"Concurrency":5,"later":{"name":"t"},"unset":{"protocol":""}}}`)
	if want := []string{"dropped what has no equivalent: spec.later.name"}; !slices.Equal(entry.Converted, want) ||
		entry.Original == nil {
		t.Errorf("got %q, want %q and the original", entry.Converted, want)
	}
	entry = decode(api.KindFunction, `{"spec":{"concurrency":"many"},"metadata":{"name":"f"}}`)
	if entry.Object != nil || entry.Name != "f" || entry.Original == nil ||
		!strings.Contains(entry.LeftOut, "concurrency") {
		t.Errorf("got %+v", entry)
	}
	entry = decode(api.KindPackage,
		`{"spec":{"deployment":{"literal":"not base64"}},"metadata":{"name":"p","namespace":"shop"}}`)
	if entry.Object != nil || entry.Namespace != "shop" || entry.Name != "p" {
		t.Errorf("got %+v", entry)
	}
	entry = decode(api.KindFunction, `{"spec":{"resources":{"limits":{"cpu":"lots"}}},"metadata":{"name":"f"}}`)
	if entry.Object != nil || entry.Name != "f" {
		t.Errorf("got %+v", entry)
	}
}

func TestNeedsFindsEverySetting(t *testing.T) {
	environment := decode(api.KindEnvironment, `{"spec":{"imagepullsecret":"pull","runtime":{
		"container":{"envFrom":[{"configMapRef":{"name":"from"}}],"env":[{"valueFrom":{"secretKeyRef":{"name":"key"}}}]},
		"podspec":{"volumes":[{"configMap":{"name":"volume"}}],"imagePullSecrets":[{}]}}}}`)
	var got []string
	for _, id := range snapshot.Needs(environment.Object) {
		got = append(got, string(id.Kind)+" "+id.Name)
	}
	if want := []string{"Secret pull", "ConfigMap volume", "ConfigMap from", "Secret key"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
