package users

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/web"
)

// Routes are the users' part of the API.
func (d *Directory) Routes() apiserver.Routes {
	return apiserver.Routes{
		"GET " + api.OwnUserPath: web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return web.JSON(w, http.StatusOK, apiserver.AccessOf(r.Context()).User)
		}),
		"GET " + api.UsersPath:                web.Handler(d.serveList),
		"POST " + api.UsersPath:               web.Handler(d.serveAdd),
		"DELETE " + api.UsersPath + "/{name}": web.Handler(d.serveRemove),
		"GET " + api.UserRecordsPath: web.Handler(func(w http.ResponseWriter, _ *http.Request) error {
			return web.JSON(w, http.StatusOK, d.byDigest.Load().saved())
		}),
		"POST " + api.UserRecordsPath: web.Handler(d.serveImport),
	}
}

func (d *Directory) serveList(w http.ResponseWriter, _ *http.Request) error {
	all := []api.User{}
	for _, saved := range d.byDigest.Load().saved() {
		all = append(all, saved.User)
	}
	return web.JSON(w, http.StatusOK, all)
}

func (d *Directory) serveAdd(w http.ResponseWriter, r *http.Request) error {
	var user api.User
	if err := web.Decode(w, r, 64<<10, &user); err != nil {
		return err
	}
	if err := user.Validate(); err != nil {
		return web.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	lifetime, err := time.ParseDuration(cmp.Or(r.URL.Query().Get(api.LifetimeParameter), "0"))
	if err != nil || lifetime < 0 {
		return web.Errorf(http.StatusBadRequest, "%s must be a duration such as 720h", api.LifetimeParameter)
	}
	user.Created = time.Now().UTC()
	if lifetime > 0 {
		user.Expires = user.Created.Add(lifetime)
	}
	added, err := d.add(user)
	if err != nil {
		return err
	}
	record(r, "added", user)
	return web.JSON(w, http.StatusCreated, added)
}

func record(r *http.Request, verb string, users ...api.User) {
	changes := map[string][]string{}
	for _, user := range users {
		changes[""] = append(changes[""], fmt.Sprintf("%s user %s, %s", verb, user.Name, user.Scope()))
	}
	apiserver.AccessOf(r.Context()).Record(changes)
}

func (d *Directory) serveRemove(_ http.ResponseWriter, r *http.Request) error {
	access, name := apiserver.AccessOf(r.Context()), r.PathValue("name")
	switch name {
	case api.RootUser:
		return web.Errorf(http.StatusUnprocessableEntity, "%q is the installation's own token, and cannot be removed", name)
	case access.User.Name: // Its own request would be cut off before the answer.
		return web.Errorf(http.StatusUnprocessableEntity, "user %q cannot remove itself; another admin can", name)
	}
	if err := d.remove(name); err != nil {
		return err
	}
	access.Record(map[string][]string{"": {"removed user " + name}})
	return nil
}

func (d *Directory) serveImport(w http.ResponseWriter, r *http.Request) error {
	var users []api.SavedUser
	if err := web.Decode(w, r, 16<<20, &users); err != nil {
		return err
	}
	for _, user := range users {
		if sum, err := hex.DecodeString(user.Digest); err != nil || len(sum) != sha256.Size {
			return web.Errorf(http.StatusUnprocessableEntity, "user %q has no digest of a token", user.Name)
		}
		if err := user.Validate(); err != nil {
			return web.Errorf(http.StatusUnprocessableEntity, "user %q: %v", user.Name, err)
		}
	}
	added, err := d.restore(users)
	if err != nil {
		return err
	}
	record(r, "restored", added...)
	return web.JSON(w, http.StatusOK, append([]api.User{}, added...))
}
