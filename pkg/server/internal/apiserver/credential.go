package apiserver

import (
	"context"
	"net/http"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/web"
)

// Credential is a way for a caller to prove itself. Its value is what a refusal asks for.
type Credential string

// The values of Credential.
const (
	None      Credential = "no credential"
	User      Credential = "the installation's token, or that of a present user, in the " + api.TokenHeader + " header"
	Component Credential = "the components' own token in the " + api.TokenHeader + " header"
	Function  Credential = "$FISSION_TOPICS_TOKEN in the " + api.TokenHeader + " header, at $FISSION_TOPICS_URL/TOPIC"
	Workflow  Credential = "$FISSION_WORKFLOWS_TOKEN in the " + api.TokenHeader + " header, at $FISSION_WORKFLOWS_URL"
	Link      Credential = "a link that this installation has made"
)

// Tokens are the secrets from which every credential comes. An empty one admits nobody.
type Tokens struct {
	// User is the token of api.RootUser.
	User, Component string
	Team            Team
}

// Team is the other users, and what is kept of their changes. With the zero Team there is only the root user.
type Team struct {
	// Find returns the user who has a token, with a context that ends when that is removed. It is nil for nobody.
	Find func(token string) (api.User, context.Context)
	// Record returns once entries are in the history.
	Record func(entries ...api.HistoryEntry) error
	// Unconfined is set where any function could take the root user's token.
	Unconfined bool
}

// FunctionToken is what a namespace's functions get. It is good for publishing there, and nothing else.
func FunctionToken(componentToken, namespace string) string {
	return web.Derive(componentToken, "publish "+namespace)
}

// WorkflowToken lets a namespace's functions start runs and send events there, and nothing else.
func WorkflowToken(componentToken, namespace string) string {
	return web.Derive(componentToken, "workflows "+namespace)
}

// caller is whoever has sent a request.
type caller struct {
	credential Credential
	user       api.User
	// present ends when the user is removed. It is nil for those who cannot be.
	present context.Context
}

// authenticate tells who has sent a request that concerns a namespace.
func (t Tokens) authenticate(r *http.Request, namespace string) caller {
	if web.Carries(r, t.User) {
		return caller{credential: User, user: api.User{Name: api.RootUser, Role: api.Admin}}
	}
	if t.Team.Find != nil {
		if user, present := t.Team.Find(r.Header.Get(api.TokenHeader)); present != nil {
			return caller{User, user, present}
		}
	}
	switch {
	case t.Component == "":
	case web.Carries(r, t.Component):
		return caller{credential: Component, user: api.User{Role: api.Admin}}
	case web.Carries(r, FunctionToken(t.Component, namespace)):
		return caller{credential: Function}
	case web.Carries(r, WorkflowToken(t.Component, namespace)):
		return caller{credential: Workflow}
	case archive.IsLink(r.URL, t.Component):
		return caller{credential: Link}
	}
	return caller{credential: None}
}
