package access

import (
	"slices"

	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// VerifiedHeader tells a function that it may believe the claims of the request's bearer token.
const VerifiedHeader = "X-Fission-Token-Verified"

// VerifiedToken reports whether a request that has passed the checks did so by an issuer's token, and not by a key.
func (c Checks) VerifiedToken(r *http1.Request) bool {
	return slices.ContainsFunc(c, func(p *policy) bool {
		isKey := func(text string) bool { return text != "" && p.access.Keys[table.Digest(text)] != "" }
		return p.authenticates() && p.issuer != nil && !isKey(r.Header.Get("X-Api-Key")) && !isKey(bearerToken(r))
	})
}
