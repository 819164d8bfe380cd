package source

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Missing lists the archives that could not be fetched.
type Missing []MissingArchive

// MissingArchive is one of them.
type MissingArchive struct {
	// Holder is a package or a revision.
	Holder snapshot.ID
	URL    string
	Cause  error
	// Users are the functions of that package, or the triggers that pin that revision.
	Users []snapshot.ID
}

func (m Missing) findUsers(s *snapshot.Snapshot) {
	if len(m) == 0 {
		return
	}
	users := map[snapshot.ID][]snapshot.ID{}
	for _, entry := range s.Entries {
		if entry.Object != nil {
			for _, id := range snapshot.Needs(entry.Object) {
				users[id] = append(users[id], entry.ID)
			}
		}
	}
	for i := range m {
		m[i].Users = users[m[i].Holder]
	}
}

// Functions holds the functions that lack an archive.
func (m Missing) Functions() map[snapshot.ID]bool {
	functions := map[snapshot.ID]bool{}
	for _, archive := range m {
		for _, user := range archive.Users {
			functions[user] = user.Kind == api.KindFunction
		}
	}
	return functions
}

// InStorageService reports whether any was held by Fission's storage service.
func (m Missing) InStorageService() bool {
	return slices.ContainsFunc(m, func(archive MissingArchive) bool {
		address, err := url.Parse(archive.URL)
		return err == nil && inStorageService(address)
	})
}

func (a MissingArchive) String() string {
	users := make([]string, len(a.Users))
	for i, user := range a.Users {
		users[i] = user.String()
	}
	if len(users) == 0 {
		users = []string{"no function"}
	}
	return fmt.Sprintf("cannot fetch the archive %s of %s, used by %s: %v", download.Shown(a.URL), a.Holder,
		strings.Join(users, ", "), a.Cause)
}
