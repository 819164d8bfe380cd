// Package oidctest runs an OpenID Connect provider on loopback, for tests of token checks.
package oidctest

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/oauth2-proxy/mockoidc"
)

// Provider is a server of the mockoidc library.
type Provider struct {
	// Issuer is its URL, and Audience that of the tokens that it makes.
	Issuer, Audience string

	tb      testing.TB
	mu      sync.Mutex // Guards the rest.
	server  *mockoidc.MockOIDC
	down    bool
	fetches int
}

// Start returns a provider with a new key, which stops with the test.
func Start(tb testing.TB) *Provider {
	p := &Provider{tb: tb}
	server, err := mockoidc.NewServer(nil)
	p.must(err)
	p.server = server
	p.RotateKey()
	p.must(server.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if r.URL.Path == mockoidc.JWKSEndpoint {
				p.fetches++
			}
			if p.down {
				http.Error(w, "down", http.StatusServiceUnavailable)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.must(err)
	p.must(server.Start(listener, nil))
	tb.Cleanup(func() { _ = server.Shutdown() })
	p.Issuer, p.Audience = server.Issuer(), server.ClientID
	return p
}

func (p *Provider) must(err error) {
	p.tb.Helper()
	if err != nil {
		p.tb.Fatal(err)
	}
}

// RotateKey replaces the signing key, and withdraws the old one.
func (p *Provider) RotateKey() {
	pair, err := mockoidc.RandomKeypair(2048)
	p.must(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server.Keypair = pair
}

// SetDown makes every request fail, or work again.
func (p *Provider) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = down
}

// Fetches counts the requests for its keys.
func (p *Provider) Fetches() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fetches
}

// Keys is its JSON Web Key Set.
func (p *Provider) Keys() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	keys, err := p.server.Keypair.JWKS()
	p.must(err)
	return string(keys)
}

// Login goes through the authorization code flow, and returns the access token.
func (p *Provider) Login(subject string) string {
	p.server.QueueUser(&mockoidc.MockUser{Subject: subject})
	query := url.Values{
		"client_id": {p.Audience}, "response_type": {"code"}, "scope": {"openid"}, "state": {"any"},
		"redirect_uri": {"http://127.0.0.1/back"},
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Get(p.server.AuthorizationEndpoint() + "?" + query.Encode())
	p.must(err)
	response.Body.Close()
	back, err := response.Location()
	p.must(err)
	response, err = client.PostForm(p.server.TokenEndpoint(), url.Values{
		"client_id": {p.Audience}, "client_secret": {p.server.ClientSecret},
		"grant_type": {"authorization_code"}, "code": {back.Query().Get("code")},
	})
	p.must(err)
	defer response.Body.Close()
	var answer struct {
		Token string `json:"access_token"`
	}
	p.must(json.NewDecoder(response.Body).Decode(&answer))
	return answer.Token
}

// Claims are those of a valid token for "alice", with some changed. Nil leaves one out.
func (p *Provider) Claims(changes map[string]any) map[string]any {
	claims := map[string]any{"iss": p.Issuer, "aud": p.Audience, "sub": "alice", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// SignAs makes a valid token whose header states a type.
func (p *Provider) SignAs(kind string) string { return p.sign(kind, nil) }

// Sign makes a token of Claims with the provider's present key.
func (p *Provider) Sign(changes map[string]any) string { return p.sign("JWT", changes) }

func (p *Provider) sign(kind string, changes map[string]any) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	id, err := p.server.Keypair.KeyID()
	p.must(err)
	key := jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: p.server.Keypair.PrivateKey, KeyID: id}}
	return p.SignWith(key, kind, changes)
}

// SignWith makes a token of Claims with any key.
func (p *Provider) SignWith(key jose.SigningKey, kind string, changes map[string]any) string {
	signer, err := jose.NewSigner(key, new(jose.SignerOptions).WithType(jose.ContentType(kind)))
	p.must(err)
	token, err := jwt.Signed(signer).Claims(p.Claims(changes)).Serialize()
	p.must(err)
	return token
}
