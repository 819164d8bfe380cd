package access

import (
	"net/http"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// CallerHeader tells a function who has called it.
const CallerHeader = "X-Fission-Caller"

// Refusal is why a request may not pass. Its message may be shown to anybody.
type Refusal struct {
	Status  int
	Message string
	// RetryAfter is set with the status 429.
	RetryAfter time.Duration
}

func unauthorized(message string) *Refusal {
	return &Refusal{Status: http.StatusUnauthorized, Message: message}
}

// policy is the checks of one route.
type policy struct {
	access  *table.Access
	issuer  *issuer
	limiter *limiter
	// closed, if set, is why nobody passes.
	closed string
}

func closed(why string) Checks {
	return Checks{{access: &table.Access{Authenticate: true}, closed: why}}
}

func (p *policy) authenticates() bool { return p.access.Authenticate }

// rateOnly is a policy without its credential.
func (p *policy) rateOnly() *policy { return &policy{access: &table.Access{}, limiter: p.limiter} }

// authenticate names the caller of a route that demands a credential.
func (p *policy) authenticate(r *http1.Request, now time.Time) (caller string, _ *Refusal) {
	token := bearerToken(r)
	if len(p.access.Keys) > 0 {
		// The time that this lookup takes says something of a key's digest, and so nothing of the key.
		for _, key := range [...]string{r.Header.Get("X-Api-Key"), token} {
			if key == "" {
				continue
			}
			if caller := p.access.Keys[table.Digest(key)]; caller != "" {
				return caller, nil
			}
		}
	}
	switch {
	case p.closed != "":
		return "", unauthorized(p.closed)
	case p.issuer == nil && len(p.access.Keys) == 0:
		return "", unauthorized("this route admits nobody at present; its status says why")
	case p.issuer == nil:
		return "", unauthorized("this route needs a valid API key, as Authorization: Bearer or as X-API-Key")
	case token == "":
		return "", unauthorized("this route needs a valid credential, as Authorization: Bearer")
	}
	who, refusal := p.issuer.verify(r.Context(), token, p.access.Audience, now)
	if refusal != nil {
		return "", refusal
	}
	return who.caller, who.check(p.access)
}

// HasCredential reports whether a request carries a key or a token, valid or not.
func HasCredential(r *http1.Request) bool {
	return r.Header.Get("X-Api-Key") != "" || bearerToken(r) != ""
}

func bearerToken(r *http1.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
