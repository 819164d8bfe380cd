package access

import (
	"slices"
	"time"

	"fission.local/fission/pkg/server/internal/web/http1"
)

// Checks are all that one request must pass.
type Checks []*policy

// NeedCredential reports whether a caller without a key or a token is refused.
func (c Checks) NeedCredential() bool { return slices.ContainsFunc(c, (*policy).authenticates) }

// Authenticate demands every credential, and names the caller. The login, which may be nil, applies only where
// there is no other, since a request has room for only one.
func (c Checks) Authenticate(r *http1.Request, login *Login, now time.Time) (caller string, refusal *Refusal) {
	if login != nil && !c.NeedCredential() {
		return login.Authenticate(r, now)
	}
	for _, p := range c {
		if !p.authenticates() {
			continue
		}
		if caller, refusal = p.authenticate(r, now); refusal != nil {
			return "", refusal
		}
	}
	return caller, nil
}

// Limit counts a request against the rate limits. Caller is "" where callers are not identified.
func (c Checks) Limit(caller string, now time.Time) *Refusal {
	for _, p := range c {
		if refusal := p.limiter.take(caller, now); refusal != nil {
			return refusal
		}
	}
	return nil
}

// Issuers lists the URLs of the issuers whose tokens are accepted.
func (c Checks) Issuers() (urls []string) {
	for _, p := range c {
		if p.issuer != nil {
			urls = append(urls, p.issuer.url)
		}
	}
	return urls
}
