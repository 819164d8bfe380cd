package keyed

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// copyPage is how many values a copy holds in memory at a time.
const copyPage = 16

// Routes are the service's part of the API.
func (s *Service) Routes() apiserver.Routes {
	const ofFunction, keyspace = "/v2/functions/{name}/state", api.KeyspacesPath + "/{name}"
	return apiserver.Routes{
		functionPath: http.HandlerFunc(s.serveFunction),

		"GET " + ofFunction:               s.inFunction(scope.list),
		"GET " + ofFunction + "/value":    s.inFunction(scope.getForUser),
		"PUT " + ofFunction + "/value":    s.inFunction(scope.setForUser),
		"DELETE " + ofFunction + "/value": s.inFunction(scope.deleteForUser),

		"GET " + api.KeyspacesPath:  web.Handler(s.list),
		"DELETE " + keyspace:        named(s.purge),
		"GET " + keyspace + "/copy": named(s.export),
		"PUT " + keyspace + "/copy": named(s.restore),
	}
}

// inFunction gives a handler the keyspace of the function in the path.
func (s *Service) inFunction(handle func(scope, http.ResponseWriter, *http.Request) error) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		namespace, name := apiserver.AccessOf(r.Context()).Namespace, r.PathValue("name")
		settings, err := s.settingsOf(namespace, name)
		if err != nil {
			return err
		}
		keyspace := api.Reference{Namespace: namespace, Name: settings.KeyspaceOf(name)}
		return handle(scope{s.Store, keyspace, settings, func() error {
			_, err := s.settingsOf(namespace, name)
			return err
		}}, w, r)
	})
}

func (s *Service) settingsOf(namespace, name string) (*api.KeyedState, error) {
	switch fn := store.Get[*api.Function](s.Cache, namespace, name); {
	case fn == nil:
		return nil, web.Errorf(http.StatusNotFound, "function %q not found in namespace %q", name, namespace)
	case fn.Spec.State == nil:
		return nil, web.Errorf(http.StatusConflict,
			"function %q has no keyed state\nTurn it on with: fission fn update %[1]s -n %s --state", name, namespace)
	default:
		return fn.Spec.State, nil
	}
}

func (s scope) getForUser(w http.ResponseWriter, r *http.Request) error {
	found, err := s.get(r.URL.Query().Get("key"))
	if err != nil {
		return err
	}
	return web.JSON(w, http.StatusOK, found)
}

func (s scope) setForUser(_ http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	return s.set(query.Get("key"), terms{query.Get("ttl"), query.Get("ifVersion")}, r.Body)
}

func (s scope) deleteForUser(_ http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	return s.delete(query.Get("key"), terms{ifVersion: query.Get("ifVersion")})
}

func (s *Service) list(w http.ResponseWriter, r *http.Request) error {
	all, err := s.Store.keyspaces()
	if err != nil {
		return err
	}
	seen, usersOf := []api.Keyspace{}, s.users()
	for _, keyspace := range all {
		if apiserver.AccessOf(r.Context()).Sees(keyspace.Namespace) {
			keyspace.Functions = append([]string{}, usersOf(keyspace.Reference())...)
			seen = append(seen, keyspace)
		}
	}
	return web.JSON(w, http.StatusOK, seen)
}

// named gives a handler the keyspace in the path.
func named(handle func(http.ResponseWriter, *http.Request, api.Reference) error) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		keyspace := api.Reference{Namespace: apiserver.AccessOf(r.Context()).Namespace, Name: r.PathValue("name")}
		if len(validation.IsDNS1123Label(keyspace.Namespace)) > 0 || !api.IsKeyspaceName(keyspace.Name) {
			return badRequest("%q in %q is not the name of a keyspace in a namespace", keyspace.Name, keyspace.Namespace)
		}
		return handle(w, r, keyspace)
	})
}

func (s *Service) purge(w http.ResponseWriter, _ *http.Request, keyspace api.Reference) error {
	if users := s.users()(keyspace); len(users) > 0 {
		return refuse(http.StatusConflict, conflict, "keyspace %q is in use by: %s\n"+
			"First turn their state off, as with: fission fn update %s -n %s --state=false",
			keyspace.Name, strings.Join(users, ", "), users[0], keyspace.Namespace)
	}
	keys, err := s.Store.replace(keyspace, nil, true)
	if err != nil {
		return err
	}
	if keys == 0 {
		return web.Errorf(http.StatusNotFound,
			"there is no keyspace %q in namespace %q; list them with: fission fn state keyspaces",
			keyspace.Name, keyspace.Namespace)
	}
	return web.JSON(w, http.StatusOK, api.Affected{Count: keys})
}

func (s *Service) export(w http.ResponseWriter, _ *http.Request, keyspace api.Reference) error {
	stream := web.NewStream(w)
	for after := ""; ; {
		keys, more, err := s.Store.list(keyspace, "", after, copyPage)
		var found []api.StateEntry
		if err == nil {
			found, err = s.Store.get(keyspace, keys...)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // Only a broken connection can say that the copy is incomplete.
		}
		for _, saved := range found {
			more = stream.Send(saved) && more
		}
		if !more {
			return nil
		}
		after = keys[len(keys)-1]
	}
}

// restore reads all of a copy first, so that a broken one changes nothing.
func (s *Service) restore(_ http.ResponseWriter, r *http.Request, keyspace api.Reference) error {
	room := s.Store.limit / keyspaceShare
	limited := &io.LimitedReader{R: r.Body}
	var entries []api.StateEntry
	for decoder := json.NewDecoder(limited); ; {
		limited.N = 2 * api.MaxStateValueBytes // For each line.
		var saved api.StateEntry
		err := decoder.Decode(&saved)
		if errors.Is(err, io.EOF) && limited.N > 0 {
			break
		}
		if err != nil || checkKey(saved.Key) != nil || saved.Version < 1 {
			return badRequest("line %d of the copy is not a key with its value and version", len(entries)+1)
		}
		room -= costOf(saved.Key, len(saved.Value))
		if room < 0 {
			return s.Store.keyspaceFull(keyspace)
		}
		entries = append(entries, saved)
	}
	_, err := s.Store.replace(keyspace, entries, r.URL.Query().Get("overwrite") == "true")
	return err
}
