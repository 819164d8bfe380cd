package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

const (
	// maxVerified bounds the tokens of one issuer that are remembered as valid.
	maxVerified = 20_000
	// keyWait is the longest that a request waits for the issuer's keys.
	keyWait = 5 * time.Second
)

// algorithms leaves out "none" and the shared-key ones, with which a public key would be enough to sign.
func algorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
		jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}
}

// keySet is an issuer's keys at one time. Checking a signature takes about as long as passing on a
// request, so it remembers the tokens that have passed. Those go with it when the keys are fetched again.
type keySet struct {
	keys    []jose.JSONWebKey
	expires time.Time

	verified sync.Map // From a tokenID to its identity.
	count    atomic.Int32
}

type tokenID struct {
	digest   [sha256.Size]byte
	audience string
}

func (s *keySet) usable(now time.Time) bool { return s != nil && now.Before(s.expires) }

// matching returns the keys that a signature may have been made with.
func (s *keySet) matching(signed *jose.JSONWebSignature) (keys []jose.JSONWebKey) {
	for _, key := range s.keys {
		if id := signed.Signatures[0].Header.KeyID; id == "" || id == key.KeyID {
			keys = append(keys, key)
		}
	}
	return keys
}

// VerifySignature implements oidc.KeySet.
func (s *keySet) VerifySignature(_ context.Context, token string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token, algorithms())
	if err != nil {
		return nil, err
	}
	for _, key := range s.matching(signed) {
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, errors.New("no key matches the signature")
}

func (i *issuer) verify(ctx context.Context, token, audience string, now time.Time) (*identity, *Refusal) {
	state, id := i.state.Load(), tokenID{sha256.Sum256([]byte(token)), audience}
	if state.keys.usable(now) {
		if known, ok := state.keys.verified.Load(id); ok && now.Before(known.(*identity).expires) {
			return known.(*identity), nil
		}
	}
	signed, err := jose.ParseSignedCompact(token, algorithms())
	if err != nil {
		return nil, unauthorized("the credential is neither a valid API key nor a signed token")
	}
	if !isForAccess(signed) {
		return nil, unauthorized("the token is of a type that gives no access")
	}
	// The issuer may have a new key. While it is failing, requests do not wait for it.
	if state.problem == "" && (!state.keys.usable(now) || len(state.keys.matching(signed)) == 0) {
		waiting, cancel := context.WithTimeout(ctx, keyWait)
		defer cancel()
		since := now
		if !state.attempted {
			since = time.Time{}.Add(1) // The first attempt will do.
		}
		state = i.stateSince(waiting, since)
	}
	if !state.keys.usable(now) {
		return nil, unauthorized("the token cannot be checked, as the issuer's keys are not available")
	}
	who, refusal := state.keys.identify(ctx, token, i.url, audience)
	if refusal == nil && state.keys.count.Add(1) <= maxVerified {
		state.keys.verified.Store(id, who)
	}
	return who, refusal
}

// isForAccess is false for a token that states another purpose, such as "logout+jwt".
func isForAccess(signed *jose.JSONWebSignature) bool {
	stated, _ := signed.Signatures[0].Header.ExtraHeaders[jose.HeaderType].(string)
	purpose, typed := strings.CutSuffix(strings.TrimPrefix(strings.ToLower(stated), "application/"), "+jwt")
	return !typed || purpose == "at"
}

func (s *keySet) identify(ctx context.Context, token, issuer, audience string) (*identity, *Refusal) {
	config := &oidc.Config{SkipClientIDCheck: true} // It knows only the "aud" claim.
	for _, algorithm := range algorithms() {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	verified, err := oidc.NewVerifier(issuer, s, config).Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, unauthorized("the token has expired")
	}
	if err != nil {
		return nil, unauthorized("the token's signature, issuer or start time is not accepted")
	}
	who := &identity{expires: verified.Expiry}
	if verified.Claims(&who.claims) != nil || !who.isFor(audience) {
		return nil, unauthorized("the token is not for this audience")
	}
	// A token for a machine may have only a client.
	who.caller = cmp.Or(verified.Subject, who.text("client_id"))
	if !fitsHeader(who.caller) {
		return nil, unauthorized("the token has no subject that can be passed on")
	}
	return who, nil
}

// fitsHeader reports whether a caller's name arrives unchanged as the value of a header.
func fitsHeader(name string) bool {
	const longest = 1024
	return name != "" && len(name) <= longest && name == strings.TrimSpace(name) &&
		!strings.ContainsFunc(name, unicode.IsControl)
}
