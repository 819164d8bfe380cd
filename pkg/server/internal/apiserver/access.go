package apiserver

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// Verb is what a route does. Its value is what a refusal says that a user may not do.
type Verb string

// The values of Verb.
const (
	Read        Verb = "read"
	ReadSecrets Verb = "read secrets"
	Write       Verb = "write"
	Invoke      Verb = "call functions"
	Share       Verb = "share archives"
	Administer  Verb = "manage the installation"
)

func (v Verb) isOpenTo(role api.Role) bool {
	return role == api.Admin || role == api.Deployer && v != Administer || role == api.Viewer && v == Read
}

// scope says where the namespace of a request is.
type scope int

const (
	// whole is for what belongs to the installation. Any user may read it, and only an admin do more.
	whole scope = iota
	// inContent is for a handler that finds namespaces in the body or in what it looks up, and calls Access.Check.
	inContent
	// filtered is for a list of the query's namespace or of all, whose handler keeps what Access.Sees.
	filtered
	// queryOrAll is for a handler that does not filter, so that only an admin may leave the namespace out.
	queryOrAll
	queryOrDefault
	inPath
	afterPrefix
)

func (s scope) namespaceOf(r *http.Request) string {
	switch s {
	case filtered, queryOrAll:
		return r.URL.Query().Get("namespace")
	case queryOrDefault:
		return cmp.Or(r.URL.Query().Get("namespace"), metav1.NamespaceDefault)
	case inPath:
		return r.PathValue("namespace")
	case afterPrefix:
		namespace, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, r.Pattern), "/")
		return namespace
	}
	return ""
}

// Access is what a request has been admitted to.
type Access struct {
	Caller Credential
	// User is an admin with no name for a component, and zero for a function or a link.
	User api.User
	Verb Verb
	// Namespace is "" unless the request's URL confines it to one.
	Namespace string
	Author    api.Author

	team Team
}

type accessKey struct{}

// AccessOf takes the context of a request. For any other it returns an Access that allows nothing.
func AccessOf(ctx context.Context) Access {
	access, _ := ctx.Value(accessKey{}).(Access)
	return access
}

// Limited is false for those who may do anything.
func (a Access) Limited() bool { return a.User.Role != api.Admin }

// Sees reports whether a namespace is the caller's, and is within the request's.
func (a Access) Sees(namespace string) bool {
	return a.User.Allows(namespace) && (a.Namespace == "" || a.Namespace == namespace)
}

// Check refuses a namespace that is not the caller's.
func (a Access) Check(namespace string) error {
	if a.User.Allows(namespace) {
		return nil
	}
	return a.Forbid("%s in namespace %q", a.Verb, namespace)
}

// Require refuses a caller whose role lacks a verb that the request needs beyond its route's.
func (a Access) Require(verb Verb) error {
	switch {
	case verb.isOpenTo(a.User.Role):
		return nil
	case a.Namespace != "":
		return a.Forbid("%s in namespace %q", verb, a.Namespace)
	}
	return a.Forbid("%s", verb)
}

// Forbid says who may not do something, which the format describes.
func (a Access) Forbid(format string, args ...any) error {
	err := web.Errorf(http.StatusForbidden, "user %q is %s, and may not "+format,
		append([]any{a.User.Name, a.User.Scope()}, args...)...)
	err.ErrStatus.Reason = metav1.StatusReasonForbidden
	return err
}

// authorize decides on a user's request, as far as its URL allows.
func (a Access) authorize(where scope) error {
	if err := a.Require(a.Verb); err != nil || !a.Limited() {
		return err
	}
	switch {
	case where == whole && a.Verb != Read:
		return a.Require(Administer)
	case where == queryOrAll && a.Namespace == "":
		return a.Forbid("%s in all namespaces at once; name one with --namespace", a.Verb)
	case where != whole && where != inContent && (where != filtered || a.Namespace != ""):
		if err := a.Check(a.Namespace); err != nil {
			return err
		}
	}
	if a.Verb == Write && a.team.Unconfined {
		return a.Forbid("write on this server: it cannot confine functions, which could then read all its files, " +
			"so only admins may deploy (see: fission doctor)")
	}
	return nil
}
