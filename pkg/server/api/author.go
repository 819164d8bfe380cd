package api

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"time"
)

// The headers in which a client says what a change comes from. Both are query-escaped.
const (
	CommandHeader = "X-Fission-Command"
	CommitHeader  = "X-Fission-Commit"
)

// AuthorAnnotation holds the Author of a revision as JSON. The server sets it.
const AuthorAnnotation = "fission.io/author-v1"

// Author says who made a change. The server knows the user; the rest is the client's word.
type Author struct {
	User string `json:"user"`
	// Command has no values but names.
	Command string `json:"command,omitempty"`
	// Commit is git's. It ends in "-dirty" if tracked files differed from it.
	Commit string `json:"commit,omitempty"`
}

// AuthorOf is zero for a revision that was not made through the API.
func AuthorOf(obj Object) (author Author) {
	_ = json.Unmarshal([]byte(obj.GetAnnotations()[AuthorAnnotation]), &author)
	return author
}

// Mark gives an object this author, or none for the zero Author.
func (a Author) Mark(obj Object) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	delete(annotations, AuthorAnnotation)
	if a != (Author{}) {
		text, _ := json.Marshal(a) // It has only strings.
		annotations[AuthorAnnotation] = string(text)
	}
	obj.SetAnnotations(annotations)
}

// HistoryEntry is what one request has changed in one namespace.
type HistoryEntry struct {
	// ID is unique among all installations.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Namespace is "" for a change to the installation, such as a new user.
	Namespace string `json:"namespace,omitempty"`
	Author
	// Changes are such as "updated function hello". More counts those that are left out.
	Changes []string `json:"changes"`
	More    int      `json:"more,omitempty"`
}

// HistoryPath is the history in the controller's REST API.
const HistoryPath = "/v2/history"

// History returns the entries of a namespace, or of all if it is "", oldest first.
// A limit other than 0 keeps only that many of the newest.
func (c *Client) History(ctx context.Context, namespace string, limit int) (entries []HistoryEntry, err error) {
	query := inNamespace(namespace)
	query.Set("limit", strconv.Itoa(limit))
	err = c.call(ctx, http.MethodGet, HistoryPath, query, nil, &entries)
	return entries, err
}

// ImportHistory adds the entries that are new.
func (c *Client) ImportHistory(ctx context.Context, entries []HistoryEntry) error {
	return c.call(ctx, http.MethodPost, HistoryPath, nil, entries, nil)
}
