package controller

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/controller/isolation"
)

// checkNamespaces refuses a request that names a key outside its user's namespaces, before anything is looked up.
func (c *Controller) checkNamespaces(r *http.Request, keys ...api.Key) error {
	access := apiserver.AccessOf(r.Context())
	for _, key := range keys {
		if err := access.Check(key.Namespace); err != nil {
			return err
		}
		if access.Limited() && key == c.loginSecret() {
			return access.Forbid("use secret %q, which is that of the router's login", key.Name)
		}
	}
	return nil
}

func (c *Controller) settings() *api.ServerSettings {
	return cmp.Or(c.Info.Settings, &api.ServerSettings{})
}

func (c *Controller) loginSecret() api.Key {
	namespace, name, _ := strings.Cut(c.settings().Exposure.RouterLogin, "/")
	return api.Key{Kind: api.KindSecret, Namespace: namespace, Name: name}
}

// isolate refuses a write by which a deployer would reach beyond its namespaces.
func (c *Controller) isolate(ch *change, w *write) error {
	if !ch.access.Limited() || w.Action == api.Delete {
		return nil
	}
	guard := isolation.Guard{User: ch.access.User, Cache: c.Cache, After: ch.after, Login: c.loginSecret()}
	if address, err := url.Parse(c.settings().APIURL); err == nil {
		guard.OwnHosts = []string{address.Hostname()}
	}
	old := c.Cache.Lookup(w.key)
	if err := guard.Check(w.Object, old); err != nil {
		return ch.access.Forbid("%v", err)
	}
	switch obj := w.Object.(type) {
	case *api.HTTPTrigger:
		earlier, _ := old.(*api.HTTPTrigger)
		isolation.MarkYielding(obj, earlier)
	case *api.FunctionRevision: // Only an admin's restore is believed about who made one.
		author := ch.access.Author
		if earlier, ok := old.(*api.FunctionRevision); ok && equality.Semantic.DeepEqual(earlier.Spec, obj.Spec) {
			author = api.AuthorOf(earlier)
		}
		author.Mark(obj)
	}
	return nil
}

// shownTo is an object that the caller owns, as a user may see it.
func shownTo(access apiserver.Access, obj api.Object) api.Object {
	if access.User.Role == api.Viewer {
		isolation.Hide(obj)
	}
	return obj
}
