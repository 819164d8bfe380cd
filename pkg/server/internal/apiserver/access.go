package apiserver

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/web"
)

// Credential is a way for a caller to prove itself. Its value is what a refusal asks for.
type Credential string

// The values of Credential.
const (
	None      Credential = "no credential"
	User      Credential = "the installation's token in the " + api.TokenHeader + " header"
	Component Credential = "the components' own token in the " + api.TokenHeader + " header"
	Function  Credential = "$FISSION_TOPICS_TOKEN in the " + api.TokenHeader + " header, at $FISSION_TOPICS_URL/TOPIC"
	Link      Credential = "a link that this installation has made"
)

// Verb is what a route does.
type Verb string

// The values of Verb.
const (
	Read        Verb = "read"
	ReadSecrets Verb = "read secrets"
	Write       Verb = "write"
	Invoke      Verb = "invoke"
)

// Access is what a request has been admitted to.
type Access struct {
	Caller Credential
	Verb   Verb
	// Namespace is "" unless the request's URL confines it to one.
	Namespace string
}

type accessKey struct{}

// AccessOf takes the context of a request that has been admitted.
func AccessOf(ctx context.Context) Access { return ctx.Value(accessKey{}).(Access) }

// namespaceOf finds the Namespace of a request's Access.
type namespaceOf func(*http.Request) string

// whole is for what belongs to the installation, and not to a namespace.
func whole(*http.Request) string { return "" }

// inContent is for a route whose handler finds the namespaces, in the body or in what it looks up.
func inContent(*http.Request) string { return "" }

func queryOrAll(r *http.Request) string     { return r.URL.Query().Get("namespace") }
func queryOrDefault(r *http.Request) string { return cmp.Or(queryOrAll(r), metav1.NamespaceDefault) }
func inPath(r *http.Request) string         { return r.PathValue("namespace") }

func afterPrefix(r *http.Request) string {
	namespace, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, r.Pattern), "/")
	return namespace
}

// Tokens are the secrets from which every credential comes. An empty one admits nobody.
type Tokens struct{ User, Component string }

// FunctionToken is what a namespace's functions get. It is good for publishing there, and nothing else.
func FunctionToken(componentToken, namespace string) string {
	return web.Derive(componentToken, "publish "+namespace)
}

// authenticate tells who has sent a request that concerns a namespace.
func (t Tokens) authenticate(r *http.Request, namespace string) Credential {
	switch {
	case web.Carries(r, t.User):
		return User
	case t.Component == "":
		return None
	case web.Carries(r, t.Component):
		return Component
	case web.Carries(r, FunctionToken(t.Component, namespace)):
		return Function
	case archive.IsLink(r.URL, t.Component):
		return Link
	}
	return None
}

// guard passes on the requests that a rule admits.
func (t Tokens) guard(rule rule, next http.Handler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		access := Access{Verb: rule.verb, Namespace: rule.namespace(r)}
		access.Caller = t.authenticate(r, access.Namespace)
		if rule.credential != None && access.Caller != rule.credential {
			return web.Errorf(http.StatusUnauthorized, "this needs %s", rule.credential)
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), accessKey{}, access)))
		return nil
	})
}
