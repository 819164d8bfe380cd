package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Role says what a user may do.
type Role string

// The values of Role.
const (
	// Viewer reads all in its namespaces but secret values.
	Viewer Role = "viewer"
	// Deployer also changes and calls what is in its namespaces.
	Deployer Role = "deployer"
	// Admin may do anything, anywhere.
	Admin Role = "admin"
)

// RootUser is the name of whoever has the installation's own token.
const RootUser = "root"

// User is somebody, or some program, with a token of its own.
type User struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Allow has the namespaces of a viewer or a deployer. One that ends in "*" stands for all that begin with the rest.
	Allow   []string  `json:"allow,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// Allows reports whether a namespace is one of the user's.
func (u User) Allows(namespace string) bool {
	if u.Role == Admin {
		return true
	}
	// What is no name could mean several namespaces to a broker, or another one in a path.
	return !isReserved(namespace) && isNamespace(namespace) && slices.ContainsFunc(u.Allow, func(pattern string) bool {
		start, isPrefix := strings.CutSuffix(pattern, "*")
		return namespace == pattern || isPrefix && strings.HasPrefix(namespace, start)
	})
}

// Expired reports whether the user's token has stopped working.
func (u User) Expired(now time.Time) bool { return !u.Expires.IsZero() && !now.Before(u.Expires) }

// Scope describes the user's namespaces, as in "a deployer in shop, shop-*".
func (u User) Scope() string {
	switch {
	case u.Role == Admin:
		return "an admin"
	case slices.Contains(u.Allow, "*"):
		return fmt.Sprintf("a %s in all namespaces but those of Fission and Kubernetes", u.Role)
	}
	return fmt.Sprintf("a %s in %s", u.Role, strings.Join(u.Allow, ", "))
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// isReserved is true of the namespaces in which a pod or a Secret could take over the installation or its cluster.
func isReserved(namespace string) bool {
	return slices.Contains([]string{"fission", "local-path-storage", "openshift"}, namespace) ||
		strings.HasPrefix(namespace, "kube-") || strings.HasPrefix(namespace, "openshift-")
}

// Validate checks what an admin states about a user.
func (u User) Validate() error {
	const mostPatterns = 100
	switch {
	case !regexp.MustCompile(`^[a-z0-9][a-z0-9._@-]{0,62}$`).MatchString(u.Name):
		return fmt.Errorf(`%q is no name for a user: use at most 63 lower-case letters, digits, ".", "_", "@" and "-"`,
			u.Name)
	case u.Name == RootUser:
		return fmt.Errorf("%q is the name of the installation's own token; choose another", RootUser)
	case !slices.Contains([]Role{Viewer, Deployer, Admin}, u.Role):
		return fmt.Errorf("%q is no role: choose viewer, deployer or admin", u.Role)
	case u.Role == Admin && len(u.Allow) > 0:
		return errors.New("an admin has every namespace, so it takes no --allow")
	case u.Role != Admin && (len(u.Allow) == 0 || len(u.Allow) > mostPatterns):
		return fmt.Errorf("a %s needs from 1 to %d namespaces (--allow)", u.Role, mostPatterns)
	}
	for _, pattern := range u.Allow {
		sample := pattern
		if start, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
			sample = start + "0"
		}
		if !isNamespace(sample) {
			return fmt.Errorf(`%q is neither a namespace nor the start of one with a final "*", as in "shop-*"`, pattern)
		} else if isReserved(sample) {
			return fmt.Errorf("%q belongs to Fission or Kubernetes, and is for admins alone", pattern)
		}
	}
	return nil
}

// NewUser is a user with its token, which the installation tells only once.
type NewUser struct {
	User
	Token string `json:"token"`
}

// SavedUser is a user as it is stored and dumped.
type SavedUser struct {
	User
	// Digest is the SHA-256 of the token, in hex.
	Digest string `json:"digest"`
}

// HiddenAnnotation is on an object as a viewer gets it, if values were left out. Such an object cannot be stored.
const HiddenAnnotation = "fission.io/values-hidden"

// YieldsAnnotation is "true" on a route for any host that a deployer has written. It does not answer on the hosts that
// only other namespaces have routes for.
const YieldsAnnotation = "fission.io/yields-hosts"

// The users' paths in the controller's REST API.
const (
	OwnUserPath     = "/v2/user"
	UsersPath       = "/v2/users"
	UserRecordsPath = UsersPath + "/-/records"
)

// LifetimeParameter is a duration in the query of a new user, which the server's clock makes an expiry of.
const LifetimeParameter = "lifetime"

// OwnUser is the user whose token the client has.
func (c *Client) OwnUser(ctx context.Context) (user User, err error) {
	err = c.call(ctx, http.MethodGet, OwnUserPath, nil, nil, &user)
	return user, err
}

// AddUser makes a user whose token works for a lifetime, or for ever if that is zero.
func (c *Client) AddUser(ctx context.Context, user User, lifetime time.Duration) (added NewUser, err error) {
	err = c.call(ctx, http.MethodPost, UsersPath, url.Values{LifetimeParameter: {lifetime.String()}}, user, &added)
	return added, err
}

// ListUsers returns the users by name, also those that have expired.
func (c *Client) ListUsers(ctx context.Context) (users []User, err error) {
	err = c.call(ctx, http.MethodGet, UsersPath, nil, nil, &users)
	return users, err
}

// RemoveUser also ends the user's requests.
func (c *Client) RemoveUser(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, UsersPath+"/"+url.PathEscape(name), nil, nil, nil)
}

// ExportUsers is ListUsers with what ImportUsers needs.
func (c *Client) ExportUsers(ctx context.Context) (users []SavedUser, err error) {
	err = c.call(ctx, http.MethodGet, UserRecordsPath, nil, nil, &users)
	return users, err
}

// ImportUsers adds the users whose names and tokens are new, and returns them. It changes no other.
func (c *Client) ImportUsers(ctx context.Context, users []SavedUser) (added []User, err error) {
	err = c.call(ctx, http.MethodPost, UserRecordsPath, nil, users, &added)
	return added, err
}
