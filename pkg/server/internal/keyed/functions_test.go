package keyed

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

type rig struct {
	*testing.T
	*Service
	objects store.Store
	handler http.Handler
	time    time.Time
}

func newRig(t *testing.T) *rig {
	objects, cache := storetest.New(t)
	r := &rig{T: t, objects: objects, time: time.Now()}
	r.Service = &Service{Store: open(t, tempFile(t), testLimit), Cache: cache, Secret: "secret"}
	r.InUse = func(*api.FunctionRevision) bool { return false }
	r.Store.now = func() time.Time { return r.time }
	r.handler = apiserver.New(apiserver.Tokens{User: "root"}, r.Routes())
	return r
}

func (r *rig) stored(obj api.Object, err error) api.Object {
	r.Helper()
	if err != nil || r.Cache.Await(r.Context(), store.Wrote(obj)) != nil {
		r.Fatal(err)
	}
	return obj
}

func (r *rig) create(name string, state api.KeyedState) *api.Function {
	fn := &api.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	fn.Spec.State = &state
	return r.stored(r.objects.Create(r.Context(), fn)).(*api.Function)
}

// headersOf are those that a function makes of its token's file.
func headersOf(fn *api.Function) http.Header {
	var file struct{ Namespace, Keyspace, Token string }
	_ = json.Unmarshal(Grant("", "secret", fn).File, &file)
	return http.Header{
		"Authorization": {"Bearer " + file.Token}, namespaceHeader: {file.Namespace}, keyspaceHeader: {file.Keyspace},
	}
}

// send returns the status, with the version and the body, or with the code of an error.
func (r *rig) send(header http.Header, line, body string, more ...string) string {
	method, path, _ := strings.Cut(line, " ")
	request, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header = header.Clone()
	for _, pair := range more {
		name, value, _ := strings.Cut(pair, ": ")
		request.Header.Set(name, value)
	}
	r.handler.ServeHTTP(answer, request)
	text := answer.Body.String()
	if why := (refusal{}); answer.Code >= 400 && json.Unmarshal([]byte(text), &why) == nil && why.Message != "" {
		text = why.Code
	}
	return strings.Join(strings.Fields(fmt.Sprint(answer.Code, " ", answer.Header().Get(versionHeader), " ", text)), " ")
}

func (r *rig) want(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got %s, want %s", got, want)
	}
}

func TestFissionsInterface(t *testing.T) {
	r := newRig(t)
	own := headersOf(r.create("cart", api.KeyedState{MaxKeys: 3, MaxValueBytes: 4, DefaultTTL: "1h"}))
	for _, step := range [][4]string{
		{"GET /v1/state", "", "", `200 {"keys":[]}`},
		{"GET /v1/state/a", "", "", "404 not_found"},
		{"PUT /v1/state/a", "one", "If-Match: 1", "412 version_conflict"},
		{"PUT /v1/state/a", "one", "If-Match: 0", "204"},
		{"PUT /v1/state/a", "two", "If-Match: 0", "412 version_conflict"},
		{"PUT /v1/state/a", "two", `If-Match: "1"`, "400 bad_request"},
		{"PUT /v1/state/a", "two", "If-Match: -1", "400 bad_request"},
		{"PUT /v1/state/a", "two", "X-Fission-State-TTL: 300", "400 bad_request"},
		{"PUT /v1/state/a", "large", "", "413 quota_value_bytes"},
		{"GET /v1/state/a", "", "", "200 1 one"},
		{"POST /v1/state/a/cas", `{"expectVersion": 1, "value": "dHdv"}`, "", "204"},
		{"POST /v1/state/a/cas", `{"expectVersion": 1, "value": "dHdv"}`, "", "412 version_conflict"},
		{"POST /v1/state/a/cas", `{"expectVersion": 2, "value": "bGFyZ2U="}`, "", "413 quota_value_bytes"},
		{"POST /v1/state/a/cas", `{"value": "` + strings.Repeat("A", 4000) + `"}`, "", "413 quota_value_bytes"},
		{"POST /v1/state/a/cas", `{"expectVersion": 2, "value": "?"}`, "", "400 bad_request"},
		{"GET /v1/state/a", "", "", "200 2 two"},
		{"PUT /v1/state/b%2Fcas", "", "X-Fission-State-TTL: 300s", "204"},
		{"PUT /v1/state/..", "dots", "X-Fission-State-TTL: 0", "204"},
		{"PUT /v1/state/c", "", "", "429 quota_keys"},
		{"PUT /v1/state/b/c", "", "", "404 not_found"},
		{"PUT /v1/state/", "", "", "400 bad_request"},
		{"PUT /v1/state/%FF", "", "", "400 bad_request"},
		{"PUT /v1/state/" + strings.Repeat("k", 1025), "", "", "400 bad_request"},
		{"GET /v1/states", "", "", "404 not_found"},
		{"GET /v1/state?prefix=b", "", "", `200 {"keys":["b/cas"]}`},
		{"GET /v1/state?limit=2", "", "", `200 {"keys":["..","a"],"cursor":"YQ"}`},
		{"GET /v1/state?limit=1&cursor=YQ", "", "", `200 {"keys":["b/cas"]}`},
		{"GET /v1/state?limit=0", "", "", "400 bad_request"},
		{"DELETE /v1/state/a", "", "If-Match: 1", "412 version_conflict"},
		{"DELETE /v1/state/a", "", "If-Match: 0", "400 bad_request"},
		{"DELETE /v1/state/absent", "", "", "204"},
		{"GET /v1/state/a", "", "Authorization: ", "401 unauthorized"},
		{"GET /v1/state/a", "", "Authorization: Bearer guess", "403 forbidden"},
		{"GET /v1/state/a", "", keyspaceHeader + ": ", "400 bad_request"},
		{"GET /v1/state/a", "", keyspaceHeader + ": other", "403 forbidden"},
		{"GET /v1/state/a", "", namespaceHeader + ": other", "403 forbidden"},
	} {
		if got := r.send(own, step[0], step[1], step[2]); got != step[3] {
			t.Errorf("%.40s with %s: got %s, want %s", step[0], step[2], got, step[3])
		}
	}
	r.time = r.time.Add(5 * time.Minute)
	r.want(r.send(own, "GET /v1/state", ""), `200 {"keys":["..","a"]}`)
	r.time = r.time.Add(time.Hour)
	r.want(r.send(own, "GET /v1/state", ""), `200 {"keys":[".."]}`)
}

func TestNoConditionOrExpiryOfAWriteIsIgnored(t *testing.T) {
	r := newRig(t)
	own := headersOf(r.create("cart", api.KeyedState{DefaultTTL: "7d"}))
	r.want(r.send(own, "POST /v1/state/lock/cas", `{"expectVersion": 0, "value": "bWU="}`, ttlHeader+": 5s"), "204")
	r.want(r.send(own, "PUT /v1/state/lock", "you", "If-None-Match: *"), "400 bad_request")
	r.want(r.send(own, "POST /v1/state/lock/cas", `{"expectVersion": 1, "data": "eW91"}`), "400 bad_request")
	r.want(r.send(own, "GET /v1/state/lock", "", "If-None-Match: *"), "200 1 me")
	r.want(r.send(own, "PUT /v1/state/week", ""), "204")
	r.want(r.send(own, "PUT /v1/state/month", "", ttlHeader+": 30d"), "204")
	for _, ttl := range []string{"-1d", "d", "1.5d", "99999999d"} {
		r.want(r.send(own, "PUT /v1/state/month", "", ttlHeader+": "+ttl), "400 bad_request")
	}
	r.time = r.time.Add(6 * 24 * time.Hour)
	r.want(r.send(own, "GET /v1/state", ""), `200 {"keys":["month","week"]}`)
	r.time = r.time.Add(2 * 24 * time.Hour)
	r.want(r.send(own, "GET /v1/state", ""), `200 {"keys":["month"]}`)
}

func TestASharedKeyspaceThatStaysIsNamedOnce(t *testing.T) {
	r, shared := newRig(t), api.KeyedState{Keyspace: "shop"}
	if notes := r.Purge([]*api.Function{r.create("cart", shared), r.create("pay", shared)}); len(notes) != 1 {
		t.Errorf("got %d notes", len(notes))
	}
}

func TestATokenWorksWhileItsFunctionMayRunWithTheKeyspace(t *testing.T) {
	r := newRig(t)
	fn := r.create("cart", api.KeyedState{})
	r.create("peer", api.KeyedState{Keyspace: "cart"})
	first := headersOf(fn)
	check := func(header http.Header, status string) {
		t.Helper()
		r.want(r.send(header, "PUT /v1/state/k", "")[:3], status)
	}
	change := func(state *api.KeyedState) {
		fn.Spec.State = state
		fn = r.stored(r.objects.Update(t.Context(), fn)).(*api.Function)
	}
	old := &api.FunctionRevision{Spec: api.FunctionRevisionSpec{FunctionName: "cart", Revision: 1, Function: fn.Spec}}
	old.Namespace, old.Name = "shop", "cart.v1"
	r.stored(r.objects.Create(t.Context(), old))

	proposed := fn.DeepCopy()
	proposed.Spec.State.Keyspace = "next"
	check(headersOf(proposed), "403")
	withdraw := r.Propose(proposed, true)
	check(headersOf(proposed), "204")
	withdraw()
	check(headersOf(proposed), "403")

	change(proposed.Spec.State)
	check(first, "403")
	r.InUse = func(*api.FunctionRevision) bool { return true }
	check(first, "204")
	change(nil)
	check(first, "403")
	check(headersOf(proposed), "403")

	defer r.Propose(proposed, true)()
	if r.objects.Delete(t.Context(), api.KindFunction, "shop", "cart") != nil ||
		r.Cache.Await(t.Context(), store.Deleted(fn)) != nil {
		t.Fatal("the function stays")
	}
	check(headersOf(proposed), "403")
	check(headersOf(r.create("cart", api.KeyedState{})), "204")
	check(first, "403")
}

// readerFunc is a body that does something before it ends.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestAWriteUnderWayDoesNotFollowThePurge(t *testing.T) {
	r := newRig(t)
	fn := r.create("cart", api.KeyedState{})
	request := httptest.NewRequest(http.MethodPut, "/v1/state/k", readerFunc(func() {
		_ = r.objects.Delete(t.Context(), api.KindFunction, "shop", "cart")
		_ = r.Cache.Await(t.Context(), store.Deleted(fn))
		r.Purge([]*api.Function{fn})
	}))
	request.Header = headersOf(fn)
	answer := httptest.NewRecorder()
	r.handler.ServeHTTP(answer, request)
	left, err := r.Store.keyspaces()
	r.want(fmt.Sprint(answer.Code, left, err), "403 [] <nil>")
}

func TestACopyIsRestoredWholeOrNotAtAll(t *testing.T) {
	r, root := newRig(t), http.Header{api.TokenHeader: {"root"}}
	path := "/v2/keyspaces/cart/copy?" + url.Values{"namespace": {"shop"}, "overwrite": {"true"}}.Encode()
	var lines []string
	for i := range 3 * copyPage {
		lines = append(lines, fmt.Sprintf(`{"key":"%02d","value":"b25l","version":%d}`, i, i+1))
	}
	r.want(r.send(root, "PUT "+path, strings.Join(lines, "\n")), "200")
	for _, broken := range []string{`{"key":"a","version":1}{"key":"b`, `{"key":"","version":1}`, `{"key":"a"}`} {
		r.want(r.send(root, "PUT "+path, broken)[:3], "400")
	}
	r.want(r.send(root, "GET "+path, ""), "200 "+strings.Join(lines, " "))
}
