package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"fission.local/fission/pkg/server/api"
)

// No server of those releases can be run any more. These answer as their sources say they did.

func jsonText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// oldKinds has the seven kinds by their key in an old dump.
var oldKinds = map[string]struct{ kind, path string }{
	"packages": {"Package", "packages"}, "functions": {"Function", "functions"},
	"environments": {"Environment", "environments"},
	"httptriggers": {"Httptrigger", "triggers/http"}, "mqtriggers": {"Messagequeuetrigger", "triggers/messagequeue"},
	"timetriggers": {"Timetrigger", "triggers/time"}, "watches": {"Kuberneteswatchtrigger", "watches"},
}

// oldFission is the state of a Fission before 0.4.
type oldFission struct {
	mu      sync.Mutex
	objects map[string][]json.RawMessage
	// archives holds the storage service's files by id.
	archives map[string][]byte
	deleted  []string
	// deleteStatus is the answer to a deletion.
	deleteStatus int
}

func oldFissionOf(tb testing.TB, sample string) *oldFission {
	var lists map[string]json.RawMessage
	old := &oldFission{objects: map[string][]json.RawMessage{}, archives: map[string][]byte{}, deleteStatus: http.StatusOK}
	if err := json.Unmarshal(contentOf(tb, sample), &lists); err != nil {
		tb.Fatal(err)
	}
	for key := range oldKinds {
		var objects []json.RawMessage
		_ = json.Unmarshal(lists[key], &objects)
		old.objects[key] = objects
	}
	return old
}

func (o *oldFission) add(key, format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.objects[key] = append(o.objects[key], fmt.Appendf(nil, format, args...))
}

func (o *oldFission) change(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
}

// addStored adds a routed function of the namespace "shop", whose code is in the storage service.
func (o *oldFission) addStored(name, service string, checksum bool) routeAnswer {
	id, code, sum := "/fission/fission-functions/"+name, nodeCode(name), ""
	if checksum {
		sum = api.LiteralArchive(code).SHA256()
	}
	o.change(func() { o.archives[id] = code })
	meta := fmt.Sprintf(`"metadata":{"namespace":"shop","name":%q}`, name)
	environment := `"environment":{"namespace":"default","name":"nodejs"}`
	o.add("packages",
		`{%s,"spec":{%s,"deployment":{"type":"url","url":"%s/v1/archive?id=%s","checksum":{"type":"sha256","sum":%q}}}}`,
		meta, environment, service, url.QueryEscape(id), sum)
	o.add("functions", `{%s,"spec":{%s,"package":{"packageref":{"namespace":"","name":%q}}}}`, meta, environment, name)
	o.add("httptriggers", `{%s,"spec":{"relativeurl":"/%[2]s","method":"GET","functionref":{"type":"name","name":%[2]q}}}`,
		meta, name)
	return routeAnswer{"GET", "/" + name, "", name}
}

func (o *oldFission) serve(tb testing.TB, mux *http.ServeMux) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.change(func() { mux.ServeHTTP(w, r) })
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

func (o *oldFission) storage(w http.ResponseWriter, r *http.Request) {
	if content, ok := o.archives[r.URL.Query().Get("id")]; ok {
		_, _ = w.Write(content)
	} else {
		http.NotFound(w, r)
	}
}

func (o *oldFission) delete(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(o.deleteStatus)
	if o.deleteStatus == http.StatusOK {
		o.deleted = append(o.deleted, r.URL.Path)
	}
}

func (o *oldFission) wantDeleted(tb testing.TB, count int) {
	tb.Helper()
	o.change(func() {
		if len(o.deleted) != count {
			tb.Errorf("deleted %q, want %d", o.deleted, count)
		}
	})
}

// controller serves /v2, and returns its URL.
func (o *oldFission) controller(tb testing.TB, release string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"message": "Fission API", "version": %q}`, release)
	})
	for key, kind := range oldKinds {
		mux.HandleFunc("GET /v2/"+kind.path, func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(o.objects[key])
		})
	}
	mux.HandleFunc("/proxy/storage/v1/archive", o.storage)
	if strings.HasPrefix(release, "0.4") {
		mux.HandleFunc("DELETE /v2/deleteTpr", o.delete)
	}
	return o.serve(tb, mux)
}

// controllerV01 serves /v1. Of a function's versions, the first is the current one.
func (o *oldFission) controllerV01(tb testing.TB) string {
	type function struct {
		Metadata    struct{ Name, UID string }
		Environment json.RawMessage
	}
	mux := http.NewServeMux()
	for key, kind := range oldKinds {
		if key != "packages" && key != "functions" {
			mux.HandleFunc("GET /v1/"+kind.path, func(w http.ResponseWriter, _ *http.Request) {
				_ = json.NewEncoder(w).Encode(o.objects[key])
			})
		}
	}
	mux.HandleFunc("GET /v1/functions", func(w http.ResponseWriter, _ *http.Request) {
		current := map[string]function{}
		for _, raw := range slices.Backward(o.objects["functions"]) {
			var f function
			_ = json.Unmarshal(raw, &f)
			current[f.Metadata.Name] = f
		}
		_ = json.NewEncoder(w).Encode(slices.SortedFunc(maps.Values(current), func(a, b function) int {
			return strings.Compare(a.Metadata.Name, b.Metadata.Name)
		}))
	})
	mux.HandleFunc("GET /v1/functions/{name}", func(w http.ResponseWriter, r *http.Request) {
		for _, raw := range o.objects["functions"] {
			var f function
			_ = json.Unmarshal(raw, &f)
			if uid := r.URL.Query().Get("uid"); f.Metadata.Name == r.PathValue("name") && (uid == "" || uid == f.Metadata.UID) {
				_, _ = w.Write(raw)
				return
			}
		}
		http.NotFound(w, r)
	})
	return o.serve(tb, mux)
}

// kubernetes17 serves the objects as ThirdPartyResources, and returns a kubeconfig.
func (o *oldFission) kubernetes17(tb testing.TB) string {
	mux := http.NewServeMux()
	for key, kind := range oldKinds {
		singular := strings.ToLower(kind.kind)
		mux.HandleFunc("GET /apis/fission.io/v1/"+singular+"s", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"kind":"%sList","apiVersion":"fission.io/v1","metadata":{},"items":%s}`, kind.kind,
				jsonText(o.objects[key]))
		})
		mux.HandleFunc("DELETE /apis/extensions/v1beta1/thirdpartyresources/"+singular+".fission.io", o.delete)
	}
	mux.HandleFunc("GET /api/v1/services", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"items":[{"metadata":{"name":"storagesvc","namespace":"serverless"},`+
			`"spec":{"ports":[{"port":80}]}}]}`)
	})
	mux.HandleFunc("GET /api/v1/namespaces/serverless/services/storagesvc/proxy/v1/archive", o.storage)
	return writeFile(tb, "kubeconfig", fmt.Sprintf(`{"current-context":"old",
		"contexts":[{"name":"old","context":{"cluster":"old"}}],
		"clusters":[{"name":"old","cluster":{"server":%q}}]}`, o.serve(tb, mux)))
}

// goneServer is an address of this test's own at which nothing is found.
func goneServer(tb testing.TB) string {
	server := httptest.NewServer(http.NotFoundHandler())
	tb.Cleanup(server.Close)
	return server.URL
}
