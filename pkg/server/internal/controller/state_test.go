package controller_test

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/controller"
	"fission.local/fission/pkg/server/internal/keyed"
)

func TestOnlyADeletionThatLastsPurgesState(t *testing.T) {
	failing := &failingStore{}
	state := &keyed.Service{Store: keyed.NewStore(durable.File(filepath.Join(t.TempDir(), "keyed")), 1<<20)}
	t.Cleanup(state.Store.Close)
	r := newRig(t, func(c *controller.Config) {
		failing.Store, c.Store, c.State, state.Cache = c.Store, failing, state, c.Cache
	})
	server := httptest.NewServer(apiserver.New(apiserver.Tokens{User: "token"}, state.Routes()))
	t.Cleanup(server.Close)
	client := api.Client{URL: server.URL, Token: "token"}
	keyspaces := func() string {
		found, err := client.ListKeyspaces(t.Context(), "")
		return fmt.Sprint(len(found), " ", err)
	}
	stateful := func(name string) *api.Function {
		fn := function(name, "p")
		fn.Spec.State = &api.KeyedState{}
		return fn
	}
	for _, name := range []string{"hello", "last"} {
		line := strings.NewReader(`{"key": "k", "version": 1}`)
		r.want(client.ImportKeyspace(t.Context(), api.Reference{Namespace: "default", Name: name}, false, line), "<nil>")
	}
	failing.left.Store(100)
	r.want(r.create(environment("node", api.Node), packageOf(named("p"), "one"), stateful("last")), "<nil>")

	// Undoing a change deletes the function that it has made, whose keyspace was there before.
	failing.left.Store(1)
	_, err := r.apply(writes(api.Create, stateful("hello"), route(named("r"), "/", hello)))
	r.want(err, "the store has failed")
	failing.left.Store(100)

	// Deletions are seen in order, so the first has been passed over once this one has its effect.
	r.want(r.store.Delete(t.Context(), api.KindFunction, "default", "last"), "<nil>")
	for deadline := time.Now().Add(time.Minute); keyspaces() == "2 <nil>" && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	r.want(r.create(stateful("hello")), "<nil>")
	failing.left.Store(1)
	_, err = r.apply(writes(api.Delete, stateful("hello"), packageOf(named("p"), "one")))
	r.want(err, "the store has failed")
	failing.left.Store(100)
	r.want(keyspaces(), "1 <nil>")

	r.want(r.Objects(api.KindFunction).Delete(t.Context(), "default", "hello"), "<nil>")
	r.want(keyspaces(), "0 <nil>")
	r.want(strings.Join(r.warnings, "\n"), `purged keyspace "hello", with 1 key`)
}
