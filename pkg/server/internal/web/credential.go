package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"

	"fission.local/fission/pkg/server/api"
)

// Derive makes a credential that is good for one purpose, and tells nothing of the secret.
func Derive(secret, purpose string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

// Carries reports whether a request has the token. No request has an empty one.
func Carries(r *http.Request, token string) bool {
	return IsToken(r.Header.Get(api.TokenHeader), token)
}

// IsToken compares in constant time. Nothing equals an empty token.
func IsToken(given, token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

// Require passes on only the requests that carry the token.
func Require(token string, next http.Handler) http.Handler {
	return Handler(func(w http.ResponseWriter, r *http.Request) error {
		if !Carries(r, token) {
			return Errorf(http.StatusUnauthorized, "this needs the installation's token in the %s header", api.TokenHeader)
		}
		next.ServeHTTP(w, r)
		return nil
	})
}
