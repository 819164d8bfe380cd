// Package users keeps an installation's users. Of a token it keeps only the digest.
package users

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/web"
)

// FileName is that of the users among the controller's files.
const FileName = "users-v1.json"

const (
	mostUsers = 1000
	// tokenPrefix lets scanners and people recognise a token that has leaked.
	tokenPrefix = "fission_"
)

// Directory is the users. Only the leading controller has one, so a change needs to reach no other process.
type Directory struct {
	file statefile.File
	// changing is held while byDigest is replaced, which a request then need not wait for.
	changing sync.Mutex
	byDigest atomic.Pointer[members]
}

type members map[string]*member

type member struct {
	api.SavedUser
	present context.Context
	remove  context.CancelFunc
}

func newMember(user api.SavedUser) *member {
	m := &member{SavedUser: user}
	m.present, m.remove = context.WithCancel(context.Background())
	return m
}

func (ms members) named(name string) *member {
	for _, m := range ms {
		if m.Name == name {
			return m
		}
	}
	return nil
}

func (ms members) saved() []api.SavedUser {
	all := []api.SavedUser{}
	for _, m := range ms {
		all = append(all, m.SavedUser)
	}
	slices.SortFunc(all, func(a, b api.SavedUser) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Open reads the users that a folder has.
func Open(folder statefile.Folder) (*Directory, error) {
	d := &Directory{file: statefile.File{Folder: folder, Name: FileName}}
	var saved []api.SavedUser
	if err := d.file.Read(&saved); err != nil {
		return nil, fmt.Errorf("reading %s: %w", FileName, err)
	}
	all := members{}
	for _, user := range saved {
		all[user.Digest] = newMember(user)
	}
	d.byDigest.Store(&all)
	return d, nil
}

// digestOf needs no salt or stretching, as a token is random and too long to guess.
func digestOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Find is that of apiserver.Team.
func (d *Directory) Find(token string) (api.User, context.Context) {
	if !strings.HasPrefix(token, tokenPrefix) {
		return api.User{}, nil
	}
	if m := (*d.byDigest.Load())[digestOf(token)]; m != nil {
		return m.User, m.present
	}
	return api.User{}, nil
}

// change takes effect only once it is saved, and then ends the requests of those whom it has removed.
func (d *Directory) change(edit func(members) error) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	before := *d.byDigest.Load()
	after := maps.Clone(before)
	if err := edit(after); err != nil {
		return err
	}
	if len(after) > mostUsers {
		return web.Errorf(http.StatusUnprocessableEntity,
			"an installation has at most %d users; remove those that have expired", mostUsers)
	}
	if err := d.file.Write(after.saved()); err != nil {
		return fmt.Errorf("saving the users: %w", err)
	}
	d.byDigest.Store(&after)
	for digest, m := range before {
		if after[digest] == nil {
			m.remove()
		}
	}
	return nil
}

// add takes over the name of a user that has expired.
func (d *Directory) add(user api.User) (api.NewUser, error) {
	token := tokenPrefix + rand.Text()
	return api.NewUser{User: user, Token: token}, d.change(func(all members) error {
		if other := all.named(user.Name); other != nil && !other.Expired(time.Now()) {
			err := web.Errorf(http.StatusConflict,
				"user %q exists already; to give it another role or token, first run: fission user remove %[1]s", user.Name)
			err.ErrStatus.Reason = metav1.StatusReasonAlreadyExists
			return err
		} else if other != nil {
			delete(all, other.Digest)
		}
		all[digestOf(token)] = newMember(api.SavedUser{User: user, Digest: digestOf(token)})
		return nil
	})
}

func (d *Directory) remove(name string) error {
	return d.change(func(all members) error {
		m := all.named(name)
		if m == nil {
			err := web.Errorf(http.StatusNotFound, "user %q not found; list them with: fission user list", name)
			err.ErrStatus.Reason = metav1.StatusReasonNotFound
			return err
		}
		delete(all, m.Digest)
		return nil
	})
}

func (d *Directory) restore(users []api.SavedUser) (added []api.User, _ error) {
	err := d.change(func(all members) error {
		for _, user := range users {
			if all[user.Digest] == nil && all.named(user.Name) == nil && !user.Expired(time.Now()) {
				all[user.Digest] = newMember(user)
				added = append(added, user.User)
			}
		}
		return nil
	})
	return added, err
}
