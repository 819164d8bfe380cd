package access

import (
	"net/http"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/table"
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

// Policy is the checks of one route. Nil checks nothing.
type Policy struct {
	access  *table.Access
	issuer  *issuer
	limiter *limiter
}

// Authenticates reports whether the route demands a credential.
func (p *Policy) Authenticates() bool { return p != nil && p.access.Authenticate }

// Authenticate names the caller of a route that demands a credential.
func (p *Policy) Authenticate(r *http.Request, now time.Time) (caller string, _ *Refusal) {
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
	case p.issuer == nil && len(p.access.Keys) == 0:
		return "", unauthorized("this route admits nobody at present; its status says why")
	case p.issuer == nil:
		return "", unauthorized("this route needs a valid API key, as Authorization: Bearer or as X-API-Key")
	case token == "":
		return "", unauthorized("this route needs a valid credential, as Authorization: Bearer")
	}
	return p.issuer.verify(r.Context(), token, p.access.Audience, now)
}

// Limit counts a request against the rate limit. Caller is "" where callers are not identified.
func (p *Policy) Limit(caller string, now time.Time) *Refusal {
	if p == nil {
		return nil
	}
	return p.limiter.take(caller, now)
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
