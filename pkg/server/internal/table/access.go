package table

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
)

// Access is what a router checks before it passes on a route's request. It holds no secret values.
type Access struct {
	// Authenticate demands a credential. With no keys and no issuer, nobody has one.
	Authenticate bool `json:"authenticate,omitempty"`
	// Keys maps the Digest of each API key to its caller.
	Keys     map[string]string `json:"keys,omitempty"`
	Issuer   string            `json:"issuer,omitempty"`
	Audience string            `json:"audience,omitempty"`
	// Subjects and Claims are as in api.Access.
	Subjects []string            `json:"subjects,omitempty"`
	Claims   map[string][]string `json:"claims,omitempty"`
	Rate     Rate                `json:"rate,omitzero"`
}

// Rate is a limit on requests. The zero value is none.
type Rate struct {
	Requests int           `json:"requests"`
	Per      time.Duration `json:"per"`
}

// Login is the account of the router's own login.
type Login struct {
	// Digest is that of the username and the password, or "" while there is no account.
	Digest string `json:"digest,omitempty"`
}

// Digest stands for a credential in the table.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// WithoutRevision is the key of the function itself, for that of a function or of one of its revisions.
func (k Key) WithoutRevision() Key {
	k.Name = api.FunctionOf(k.Name)
	return k
}
