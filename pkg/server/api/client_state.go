package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// KeyspacesPath is the collection of keyspaces in the controller's REST API.
const KeyspacesPath = "/v2/keyspaces"

// Keyspace describes one that has keys.
type Keyspace struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Keys      int    `json:"keys"`
	// Bytes is what it counts for against the installation's limit.
	Bytes int64 `json:"bytes"`
	// Functions are those that it is open to.
	Functions []string `json:"functions"`
}

// Reference names the keyspace.
func (k Keyspace) Reference() Reference { return Reference{k.Namespace, k.Name} }

// StateEntry is a key with all that is kept of it. A copy of a keyspace has one on each line.
type StateEntry struct {
	Key     string    `json:"key"`
	Value   []byte    `json:"value"`
	Version int64     `json:"version"`
	Expires time.Time `json:"expires,omitzero"`
}

// StatePage is some of a keyspace's keys, in order. The last page has no cursor.
type StatePage struct {
	Keys   []string `json:"keys"`
	Cursor string   `json:"cursor,omitempty"`
}

// StateKey is one key in the keyspace of a function, with the terms of a write to it.
type StateKey struct {
	Function Reference
	Key      string
	// TTL is a duration, and IfVersion a number. Each may be "".
	TTL, IfVersion string
}

func statePath(function Reference) string {
	return KindFunction.Path() + "/" + url.PathEscape(function.Name) + "/state"
}

func (k StateKey) path() string { return statePath(k.Function) + "/value" }

func (k StateKey) query() url.Values {
	return url.Values{"namespace": {k.Function.Namespace}, "key": {k.Key}, "ttl": {k.TTL}, "ifVersion": {k.IfVersion}}
}

func keyspacePath(keyspace Reference) string {
	return KeyspacesPath + "/" + url.PathEscape(keyspace.Name)
}

// GetState reads a key.
func (c *Client) GetState(ctx context.Context, key StateKey) (entry StateEntry, err error) {
	err = c.call(ctx, http.MethodGet, key.path(), key.query(), nil, &entry)
	return entry, err
}

// SetState writes a key, within the function's quotas.
func (c *Client) SetState(ctx context.Context, key StateKey, value io.Reader) error {
	body, err := c.open(ctx, http.MethodPut, key.path(), key.query(), value)
	if err != nil {
		return err
	}
	return body.Close()
}

// DeleteState deletes a key, which need not exist unless a version is given.
func (c *Client) DeleteState(ctx context.Context, key StateKey) error {
	return c.call(ctx, http.MethodDelete, key.path(), key.query(), nil, nil)
}

// ListState returns the page of a function's keys that follows a cursor, or for "" the first.
func (c *Client) ListState(ctx context.Context, function Reference, prefix, cursor string) (page StatePage, err error) {
	query := url.Values{"namespace": {function.Namespace}, "prefix": {prefix}, "cursor": {cursor}, "limit": {"1000"}}
	err = c.call(ctx, http.MethodGet, statePath(function), query, nil, &page)
	return page, err
}

// ListKeyspaces lists those of a namespace, or with "" of all.
func (c *Client) ListKeyspaces(ctx context.Context, namespace string) (list []Keyspace, err error) {
	err = c.call(ctx, http.MethodGet, KeyspacesPath, inNamespace(namespace), nil, &list)
	return list, err
}

// PurgeKeyspace deletes all its keys, and counts them. It is a conflict while the keyspace is open to a function.
func (c *Client) PurgeKeyspace(ctx context.Context, keyspace Reference) (int, error) {
	var affected Affected
	err := c.call(ctx, http.MethodDelete, keyspacePath(keyspace), inNamespace(keyspace.Namespace), nil, &affected)
	return affected.Count, err
}

// ExportKeyspace opens a copy. Reading one that was cut short fails.
func (c *Client) ExportKeyspace(ctx context.Context, keyspace Reference) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, keyspacePath(keyspace)+"/copy", inNamespace(keyspace.Namespace), nil)
}

// ImportKeyspace stores a copy. Without overwrite, it fails as "already exists" if the keyspace has keys.
func (c *Client) ImportKeyspace(ctx context.Context, keyspace Reference, overwrite bool, from io.Reader) error {
	query := url.Values{"namespace": {keyspace.Namespace}, "overwrite": {strconv.FormatBool(overwrite)}}
	body, err := c.open(ctx, http.MethodPut, keyspacePath(keyspace)+"/copy", query, from)
	if err != nil {
		return err
	}
	return body.Close()
}
