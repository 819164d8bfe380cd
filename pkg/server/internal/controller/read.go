package controller

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/internal/suggest"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/web"
)

// objects serves one kind.
type objects struct {
	*Controller
	kind api.Kind
}

func keyIn(r *http.Request, kind api.Kind) api.Key {
	namespace := cmp.Or(r.URL.Query().Get("namespace"), metav1.NamespaceDefault)
	return api.Key{Kind: kind, Namespace: namespace, Name: r.PathValue("name")}
}

// refusal is an error that the helpers of the Kubernetes API recognise by its reason.
func refusal(code int32, reason metav1.StatusReason, format string, args ...any) error {
	err := web.Errorf(code, format, args...)
	err.ErrStatus.Reason = reason
	return err
}

func invalid(format string, args ...any) error {
	return refusal(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, format, args...)
}

// notFound hints only at what the user of ctx may see.
func (c *Controller) notFound(ctx context.Context, key api.Key) error {
	user := apiserver.AccessOf(ctx).User
	var neighbours []string
	hint := ""
	for _, other := range c.Cache.Keys(key.Kind) {
		if !user.Allows(other.Namespace) {
			continue
		}
		if other.Namespace == key.Namespace {
			neighbours = append(neighbours, other.Name)
		} else if other.Name == key.Name && hint == "" && key.Kind != api.KindSecret { // That may be anybody's.
			hint = fmt.Sprintf(". There is one in namespace %q", other.Namespace)
		}
	}
	if nearest, found := suggest.Nearest(key.Name, neighbours); found && nearest != key.Name {
		hint = fmt.Sprintf(". Did you mean %q?", nearest)
	}
	return refusal(http.StatusNotFound, metav1.StatusReasonNotFound,
		"%s %q not found in namespace %q%s", key.Kind.Noun(), key.Name, key.Namespace, hint)
}

func (c *Controller) read(ctx context.Context, key api.Key) (api.Object, error) {
	obj, err := c.Store.Get(ctx, key.Kind, key.Namespace, key.Name)
	if apierrors.IsNotFound(err) {
		return nil, c.notFound(ctx, key)
	} else if err != nil {
		return nil, err
	}
	return shown(obj), nil
}

// shown is an object from the store as the API shows it.
func shown(obj api.Object) api.Object {
	obj.SetManagedFields(nil)
	api.Default(obj)
	return obj
}

// listed is shown, less a Secret's values.
func listed(obj api.Object) api.Object {
	if secret, ok := shown(obj).(*corev1.Secret); ok {
		for key := range secret.Data {
			secret.Data[key] = []byte{}
		}
		// kubectl keeps a copy of all that it applied here.
		delete(secret.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	return obj
}

func (o objects) get(w http.ResponseWriter, r *http.Request) error {
	key := keyIn(r, o.kind)
	if err := o.checkNamespaces(r, key); err != nil {
		return err
	}
	obj, err := o.read(r.Context(), key)
	if err != nil {
		return err
	}
	return web.JSON(w, http.StatusOK, shownTo(apiserver.AccessOf(r.Context()), obj))
}

// listUsers answers from the cache's index, so that its cost does not grow with the installation.
// The cache has every write that this controller has acknowledged.
func (o objects) listUsers(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	kind, name, _ := strings.Cut(query.Get("using"), "/")
	if !slices.Contains(api.Kinds(), api.Kind(kind)) || name == "" || query.Has("watch") {
		return web.Errorf(http.StatusBadRequest,
			`"using" takes a kind and a name, such as Function/hello, and cannot be watched`)
	}
	used := keyIn(r, api.Kind(kind))
	used.Name = name
	access := apiserver.AccessOf(r.Context())
	return sendCached(w, access, o.Cache.Referrers(o.kind, used), access.User.Allows)
}

// listPaused answers from an index too, as "fission up" and "fission status" always ask.
func (o objects) listPaused(w http.ResponseWriter, r *http.Request) error {
	if !o.kind.Pauses() || r.URL.Query().Has("watch") {
		return web.Errorf(http.StatusBadRequest,
			`"paused" is for functions, timers and queue triggers, and cannot be watched`)
	}
	access := apiserver.AccessOf(r.Context())
	return sendCached(w, access, o.Cache.Paused(o.kind), access.Sees)
}

// sendCached answers with the objects whose namespaces are visible. It shows copies, as the cache's are shared.
func sendCached(w http.ResponseWriter, access apiserver.Access, cached []api.Object, visible func(string) bool) error {
	copies := []api.Object{}
	for _, obj := range cached {
		if visible(obj.GetNamespace()) {
			copies = append(copies, shownTo(access, obj.DeepCopyObject().(api.Object)))
		}
	}
	return web.JSON(w, http.StatusOK, copies)
}

func (o objects) list(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Query().Get("paused") == "true" {
		return o.listPaused(w, r)
	}
	if r.URL.Query().Has("using") {
		return o.listUsers(w, r)
	}
	access := apiserver.AccessOf(r.Context())
	stored, version, err := o.Store.List(r.Context(), o.kind, access.Namespace)
	if err != nil {
		return err
	}
	all := make([]api.Object, 0, len(stored))
	for _, obj := range stored {
		if access.Sees(obj.GetNamespace()) {
			all = append(all, shownTo(access, listed(obj)))
		}
	}
	if r.URL.Query().Get("watch") != "true" {
		return web.JSON(w, http.StatusOK, all)
	}
	watcher, err := o.Store.Watch(r.Context(), o.kind, access.Namespace, version)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	relay(web.NewStream(w), access, all, watcher)
	return nil
}

func relay(stream web.Stream, access apiserver.Access, existing []api.Object, watcher watch.Interface) {
	for _, obj := range existing {
		stream.Send(api.Change[api.Object]{Type: watch.Added, Object: obj})
	}
	stream.Send(api.Change[api.Object]{Type: watch.Bookmark})
	for stream.Flush() {
		event, open := <-watcher.ResultChan()
		if !open || event.Type == watch.Error {
			return
		}
		if obj, _ := event.Object.(api.Object); event.Type != watch.Bookmark && access.Sees(obj.GetNamespace()) {
			stream.Send(api.Change[api.Object]{Type: event.Type, Object: shownTo(access, listed(obj))})
		}
	}
}
