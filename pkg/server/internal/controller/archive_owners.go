package controller

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/cache"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// An archive has no namespace, and its id is no secret. A user who is no admin has those that it has uploaded lately,
// and those that a package or a revision in its namespaces names. To that user, no other exists.

// uploads remembers who has shown an archive's content. A restart forgets it, and clients then upload again.
type uploads struct{ *cache.LRUExpireCache }

type upload struct {
	user    string
	created time.Time // Another user may have had the name.
	id      string
}

func newUploads() uploads { return uploads{cache.NewLRUExpireCache(100_000)} }

func (u uploads) add(user api.User, id string) {
	u.Add(upload{user.Name, user.Created, id}, true, 24*time.Hour)
}

func (u uploads) has(user api.User, id string) bool {
	_, found := u.Get(upload{user.Name, user.Created, id})
	return found
}

func archivesOf(obj api.Object) []api.Archive {
	switch obj := obj.(type) {
	case *api.Package:
		return []api.Archive{obj.Spec.Source, obj.Spec.Deployment}
	case *api.FunctionRevision:
		return []api.Archive{obj.Spec.Package.Source, obj.Spec.Package.Deployment}
	}
	return nil
}

// archivesIn lists the archives that are named in a user's namespaces, but for literals.
func (c *Controller) archivesIn(user api.User) (named []api.Archive) {
	add := func(obj api.Object) {
		if user.Allows(obj.GetNamespace()) {
			named = append(named, archivesOf(obj)...)
		}
	}
	for _, pkg := range store.All[*api.Package](c.Cache) {
		add(pkg)
	}
	for _, revision := range store.All[*api.FunctionRevision](c.Cache) {
		add(revision)
	}
	return slices.DeleteFunc(named, func(a api.Archive) bool { return len(a.Literal) > 0 || a.URL == "" })
}

// holdings returns a test of whether a request's user has the archive with an id.
func (c *Controller) holdings(access apiserver.Access) func(id string) bool {
	if !access.Limited() {
		return func(string) bool { return true }
	}
	named := map[string]bool{}
	for _, content := range c.archivesIn(access.User) {
		named[content.SHA256()] = true
	}
	return func(id string) bool { return id != "" && (named[id] || c.uploads.has(access.User, id)) }
}

// ForHolders passes on the requests of those who have the archive that the path names.
func (c *Controller) ForHolders(next http.Handler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if !c.holdings(apiserver.AccessOf(r.Context()))(strings.ToLower(r.PathValue("id"))) {
			return archive.NotFound(r.PathValue("id"))
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// isolateArchives keeps a deployer from naming another's archive, and from having the server fetch a URL. A checksum
// counts as an id, since content that is here already is not fetched.
func (c *Controller) isolateArchives(ch *change, w *write) error {
	if !ch.access.Limited() {
		return nil
	}
	for _, content := range archivesOf(w.Object) {
		_, stored := content.StoredID()
		if content.URL == "" || stored && ch.dryRun { // A dry run comes before the upload.
			continue
		}
		if stored && ch.holds()(content.SHA256()) {
			continue
		} else if stored {
			return ch.access.Forbid("use archive %s in %s %q: it is not in this user's namespaces; upload its content",
				content.SHA256(), w.key.Kind.Noun(), w.key.Name)
		}
		if !c.needsNoFetch(ch, content) {
			return ch.access.Forbid("have the server fetch a URL for %s %q; download the file, and deploy that",
				w.key.Kind.Noun(), w.key.Name)
		}
	}
	return nil
}

// needsNoFetch is true of a URL that an admin has given the user, or whose content the user has stored.
func (c *Controller) needsNoFetch(ch *change, content api.Archive) bool {
	isSame := func(other api.Archive) bool { return equality.Semantic.DeepEqual(other, content) }
	if slices.ContainsFunc(c.archivesIn(ch.access.User), isSame) {
		return true
	}
	if len(content.Literal) > 0 || !ch.holds()(content.SHA256()) {
		return false
	}
	_, err := c.Archives.Path(content.SHA256())
	return err == nil
}
