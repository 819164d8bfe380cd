package keyed

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// The names of Fission's interface for functions.
const (
	functionPath    = "/v1/state"
	namespaceHeader = "X-Fission-State-Namespace"
	keyspaceHeader  = "X-Fission-State-Keyspace"
	versionHeader   = "X-Fission-State-Version"
	ttlHeader       = "X-Fission-State-Ttl"
)

func (s *Service) serveFunction(w http.ResponseWriter, r *http.Request) {
	err := s.answerFunction(w, r)
	if err == nil {
		return
	}
	why, known := errors.AsType[*refusal](err)
	if !known {
		why = &refusal{err.Error(), "internal", http.StatusInternalServerError}
	}
	web.Refuse(w, r, why.status, why)
}

func (s *Service) scopeOfToken(header http.Header) (scope, error) {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return scope{}, refuse(http.StatusUnauthorized, "unauthorized",
			"this needs the header Authorization: Bearer TOKEN, with the token in the file $FISSION_STATE_TOKEN_PATH")
	}
	keyspace := api.Reference{Namespace: header.Get(namespaceHeader), Name: header.Get(keyspaceHeader)}
	if keyspace.Namespace == "" || keyspace.Name == "" {
		return scope{}, badRequest("this needs the headers %s and %s", namespaceHeader, keyspaceHeader)
	}
	settings, err := s.admit(token, keyspace)
	return scope{s.Store, keyspace, settings, func() error {
		_, err := s.admit(token, keyspace)
		return err
	}}, err
}

func (s *Service) answerFunction(w http.ResponseWriter, r *http.Request) error {
	in, err := s.scopeOfToken(r.Header)
	if err != nil {
		return err
	}
	// The path is cut before it is unescaped, so that a key may hold a slash.
	rest := strings.TrimPrefix(r.URL.EscapedPath(), functionPath)
	if rest == "" && r.Method == http.MethodGet {
		return in.list(w, r)
	}
	rest, hasKey := strings.CutPrefix(rest, "/")
	segment, action, hasAction := strings.Cut(rest, "/")
	key, _ := url.PathUnescape(segment) // The server has refused a path that cannot be.
	given := terms{ttl: r.Header.Get(ttlHeader), ifVersion: r.Header.Get("If-Match")}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case !reads && r.Header.Get("If-None-Match") != "": // If it were ignored, everybody would get a lock.
		return badRequest("a write takes no If-None-Match; to write only a key that is absent, send If-Match: 0")
	case !hasKey && rest != "", hasAction && action != "cas":
		return refuse(http.StatusNotFound, "not_found", "there is no such path; in a key, write a slash as %%2F")
	case hasAction && r.Method == http.MethodPost:
		err = in.compareAndSet(key, given.ttl, r.Body)
	case hasAction:
		return refuse(http.StatusMethodNotAllowed, "bad_request", "compare-and-set takes POST")
	case reads:
		return in.serveValue(w, key)
	case r.Method == http.MethodPut:
		err = in.set(key, given, r.Body)
	case r.Method == http.MethodDelete:
		err = in.delete(key, given)
	default:
		return refuse(http.StatusMethodNotAllowed, "bad_request", "a key takes GET, PUT and DELETE")
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (s scope) serveValue(w http.ResponseWriter, key string) error {
	found, err := s.get(key)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(found.Value)))
	w.Header().Set(versionHeader, strconv.FormatInt(found.Version, 10))
	_, _ = w.Write(found.Value) // A caller that has left needs no error.
	return nil
}

func (s scope) compareAndSet(key, ttl string, body io.Reader) error {
	var request struct {
		ExpectVersion int64  `json:"expectVersion"`
		Value         []byte `json:"value"`
	}
	// Base64 takes a third more, and some encoders escape each of its slashes and plus signs.
	limited := &io.LimitedReader{R: body, N: 8*s.settings.ValueBytes() + 1<<10}
	decoder := json.NewDecoder(limited)
	decoder.DisallowUnknownFields() // A misspelt "value" would empty the key.
	if err := decoder.Decode(&request); err != nil && limited.N == 0 {
		return s.tooLarge()
	} else if err != nil {
		return badRequest(`the body is {"expectVersion": NUMBER, "value": BASE64}: %v`, err)
	}
	return s.set(key, terms{ttl, strconv.FormatInt(request.ExpectVersion, 10)}, bytes.NewReader(request.Value))
}
