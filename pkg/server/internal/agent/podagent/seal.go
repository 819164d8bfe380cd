package podagent

import (
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/json"
)

// A load carries Secrets, so it is encrypted for a key that its agent has made, and never lets out of its process.

const sealContext = "fission load v1"

func newLoadKey() (hpke.PrivateKey, error) { return hpke.DHKEM(ecdh.X25519()).GenerateKey() }

// Seal encrypts a request for a State's LoadKey.
func (r LoadRequest) Seal(loadKey []byte) (LoadRequest, error) {
	key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(loadKey)
	if err != nil {
		return LoadRequest{}, err
	}
	text, err := json.Marshal(r)
	if err != nil {
		return LoadRequest{}, err
	}
	sealed, err := hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES128GCM(), []byte(sealContext), text)
	return LoadRequest{Sealed: sealed}, err
}

// unseal drops whatever has come beside the sealed part.
func (r *LoadRequest) unseal(key hpke.PrivateKey) error {
	text, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES128GCM(), []byte(sealContext), r.Sealed)
	if err != nil {
		return err
	}
	*r = LoadRequest{}
	return json.Unmarshal(text, r)
}
