package keyed

import (
	"encoding/base64"
	"io"
	"net/http"
	"strconv"
	"unicode/utf8"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	maxKeyBytes = 1024
	defaultPage = 100
	maxPage     = 1000
)

// scope is a keyspace as one function has it. It has the rules that hold for functions and users alike.
type scope struct {
	store    *Store
	keyspace api.Reference
	settings *api.KeyedState
	// allowed fails once the function no longer has the keyspace.
	allowed func() error
}

// terms are those of a write, as its caller wrote them. Each may be "".
type terms struct{ ttl, ifVersion string }

func checkKey(key string) error {
	if key == "" || len(key) > maxKeyBytes || !utf8.ValidString(key) {
		return badRequest("a key is from 1 to %d bytes of UTF-8", maxKeyBytes)
	}
	return nil
}

func (s scope) newWrite(key string, given terms) (write, error) {
	w := write{keyspace: s.keyspace, key: key, ttl: s.settings.TTL(), maxKeys: s.settings.Keys(), allowed: s.allowed}
	if given.ttl != "" {
		ttl, valid := api.ParseTTL(given.ttl)
		if !valid {
			return w, badRequest("a TTL is a duration such as 300s or 7d, or 0 for none, and not %q", given.ttl)
		}
		w.ttl = ttl
	}
	if given.ifVersion != "" {
		version, err := strconv.ParseInt(given.ifVersion, 10, 64)
		if err != nil || version < 0 {
			return w, badRequest("a version is a whole number without quotes, and not %q", given.ifVersion)
		}
		w.ifVersion = &version
	}
	return w, checkKey(key)
}

func (s scope) get(key string) (api.StateEntry, error) {
	if err := checkKey(key); err != nil {
		return api.StateEntry{}, err
	}
	found, err := s.store.get(s.keyspace, key)
	if err != nil {
		return api.StateEntry{}, err
	}
	if len(found) == 0 {
		return api.StateEntry{}, refuse(http.StatusNotFound, "not_found", "keyspace %q has no key %q", s.keyspace.Name, key)
	}
	return found[0], nil
}

func (s scope) tooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "quota_value_bytes",
		"the value is larger than the limit of %d bytes (--state-max-value-bytes)", s.settings.ValueBytes())
}

func (s scope) set(key string, given terms, value io.Reader) error {
	w, err := s.newWrite(key, given)
	if err != nil {
		return err
	}
	w.value, err = io.ReadAll(io.LimitReader(value, s.settings.ValueBytes()+1))
	if err != nil {
		return badRequest("the value did not arrive whole: %v", err)
	}
	if int64(len(w.value)) > s.settings.ValueBytes() {
		return s.tooLarge()
	}
	return s.store.set(w)
}

func (s scope) delete(key string, given terms) error {
	w, err := s.newWrite(key, given)
	if err != nil {
		return err
	}
	if w.ifVersion != nil && *w.ifVersion == 0 {
		return badRequest("the version of a key to delete is above 0")
	}
	return s.store.delete(w)
}

// list answers with a page. Its cursor is its last key, so that writes in between skip and repeat none.
func (s scope) list(w http.ResponseWriter, r *http.Request) error {
	query, limit := r.URL.Query(), defaultPage
	if text := query.Get("limit"); text != "" {
		given, err := strconv.Atoi(text)
		if err != nil || given < 1 {
			return badRequest("the limit is a number above 0, and not %q", text)
		}
		limit = min(given, maxPage)
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("cursor"))
	if err != nil {
		return badRequest("the cursor is not one that a page has given")
	}
	keys, more, err := s.store.list(s.keyspace, query.Get("prefix"), string(after), limit)
	if err != nil {
		return err
	}
	page := api.StatePage{Keys: keys}
	if more {
		page.Cursor = base64.RawURLEncoding.EncodeToString([]byte(keys[len(keys)-1]))
	}
	return web.JSON(w, http.StatusOK, page)
}
