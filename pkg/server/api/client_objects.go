package api

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// Objects reads and writes one kind. A write returns once every router serves it.
type Objects[T Object] struct {
	client *Client
	kind   Kind
}

// Of returns the objects of type T, as in Of[*Function](client).
func Of[T Object](client *Client) Objects[T] {
	var none T
	return Objects[T]{client, KindOf(none)}
}

// Objects returns the objects of a kind that is only known when the program runs.
func (c *Client) Objects(kind Kind) Objects[Object] { return Objects[Object]{c, kind} }

// WriteOption changes how a write is carried out.
type WriteOption string

// The values of WriteOption.
const (
	// DryRun makes every check of a create or an update, and stores nothing.
	DryRun WriteOption = "dryRun"
	// Force deletes an environment or a package although functions use it, and writes a route
	// although another serves the same requests. Of two such routes, the older serves.
	Force WriteOption = "force"
)

// AssumedParameter holds the JSON of an EnvironmentSpec in the query of a dry run.
const AssumedParameter = "assumeEnvironment"

func writeQuery(namespace string, options []WriteOption) url.Values {
	query := inNamespace(namespace)
	for _, option := range options {
		query.Set(string(option), "true")
	}
	return query
}

func (o Objects[T]) path(name string) string { return o.kind.Path() + "/" + url.PathEscape(name) }

func (o Objects[T]) call(ctx context.Context, method, path string, query url.Values, in any) (T, error) {
	out := o.kind.New().(T)
	if err := o.client.call(ctx, method, path, query, in, out); err != nil {
		var none T
		return none, err
	}
	return out, nil
}

// Get returns one object.
func (o Objects[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	return o.call(ctx, http.MethodGet, o.path(name), inNamespace(namespace), nil)
}

// List returns the objects of a namespace, or of all if it is "", by namespace and name.
// Secrets are listed with their keys and without their values.
func (o Objects[T]) List(ctx context.Context, namespace string) ([]T, error) {
	return o.list(ctx, inNamespace(namespace))
}

// Using returns the objects, of any namespace, that name another: a package's functions, or a
// function's revisions or triggers. The other need not exist.
func (o Objects[T]) Using(ctx context.Context, used Object) ([]T, error) {
	query := inNamespace(used.GetNamespace())
	query.Set("using", string(KindOf(used))+"/"+used.GetName())
	return o.list(ctx, query)
}

// Paused is List for the triggers that are paused, or the functions whose workers are.
func (o Objects[T]) Paused(ctx context.Context, namespace string) ([]T, error) {
	query := inNamespace(namespace)
	query.Set("paused", "true")
	return o.list(ctx, query)
}

func (o Objects[T]) list(ctx context.Context, query url.Values) ([]T, error) {
	var items []json.RawMessage
	if err := o.client.call(ctx, http.MethodGet, o.kind.Path(), query, nil, &items); err != nil {
		return nil, err
	}
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = o.kind.New().(T)
		if err := json.Unmarshal(item, objects[i]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Create stores a new object and returns it as stored.
func (o Objects[T]) Create(ctx context.Context, obj T, options ...WriteOption) (T, error) {
	return o.call(ctx, http.MethodPost, o.kind.Path(), writeQuery(obj.GetNamespace(), options), obj)
}

// Update replaces an object. A stale resourceVersion is a conflict; an empty one
// replaces whatever is stored.
func (o Objects[T]) Update(ctx context.Context, obj T, options ...WriteOption) (T, error) {
	return o.call(ctx, http.MethodPut, o.path(obj.GetName()), writeQuery(obj.GetNamespace(), options), obj)
}

// Modify reads an object, applies change and updates it. It starts again if the object
// changed meanwhile, as it does whenever the server writes a status.
func (o Objects[T]) Modify(ctx context.Context, namespace, name string, change func(T) error) (obj T, err error) {
	backoff := wait.Backoff{Duration: time.Millisecond, Factor: 2, Jitter: 1, Steps: 10}
	for {
		if obj, err = o.Get(ctx, namespace, name); err != nil {
			return obj, err
		}
		if err := change(obj); err != nil {
			return obj, err
		}
		obj, err = o.Update(ctx, obj)
		if !apierrors.IsConflict(err) || backoff.Steps == 0 {
			return obj, err
		}
		time.Sleep(backoff.Step())
	}
}

// Delete removes an object.
func (o Objects[T]) Delete(ctx context.Context, namespace, name string, options ...WriteOption) error {
	return o.client.call(ctx, http.MethodDelete, o.path(name), writeQuery(namespace, options), nil, nil)
}

// Change is one step of a watch.
type Change[T any] struct {
	// Type is watch.Added, Modified or Deleted. One watch.Bookmark, with no object,
	// follows the objects that existed when the watch began.
	Type   watch.EventType `json:"type"`
	Object T               `json:"object,omitempty"`
}

// Watch yields the objects of a namespace, or of all if it is "", and then their changes.
// It always ends with an error; watch again to carry on.
func (o Objects[T]) Watch(ctx context.Context, namespace string) iter.Seq2[Change[T], error] {
	return func(yield func(Change[T], error) bool) {
		query := inNamespace(namespace)
		query.Set("watch", "true")
		for raw, err := range stream[Change[json.RawMessage]](ctx, o.client, o.kind.Path(), query) {
			change := Change[T]{Type: raw.Type}
			if err == nil && raw.Type != watch.Bookmark {
				change.Object = o.kind.New().(T)
				err = json.Unmarshal(raw.Object, change.Object)
			}
			if !yield(change, err) || err != nil {
				return
			}
		}
		yield(Change[T]{}, errors.New("the server ended the watch"))
	}
}
