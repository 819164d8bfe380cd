package podagent

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// Signer makes the credentials that agents require. Pods hold only its public key,
// so a function learns nothing that would open another pod.
type Signer struct{ key ed25519.PrivateKey }

// NewSigner derives a signer from the components' token.
func NewSigner(token string) Signer {
	seed := sha256.Sum256([]byte(web.Derive(token, "agents")))
	return Signer{ed25519.NewKeyFromSeed(seed[:])}
}

// PublicKey is the key for Settings.
func (s Signer) PublicKey() []byte { return s.key.Public().(ed25519.PublicKey) }

// Credential is valid for only one pod.
func (s Signer) Credential(pod types.UID) string {
	return hex.EncodeToString(ed25519.Sign(s.key, []byte(pod)))
}

// requireCredential passes on only the requests that carry the pod's credential.
func requireCredential(publicKey []byte, pod string, next http.Handler) http.Handler {
	var verified atomic.Value // This saves a cold start the check of the signature.
	verified.Store("")
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if !web.Carries(r, verified.Load().(string)) {
			credential := r.Header.Get(api.TokenHeader)
			signature, err := hex.DecodeString(credential)
			if err != nil || !ed25519.Verify(publicKey, []byte(pod), signature) {
				return web.Errorf(http.StatusUnauthorized, "this needs the pod's own credential")
			}
			verified.Store(credential)
		}
		next.ServeHTTP(w, r)
		return nil
	})
}
