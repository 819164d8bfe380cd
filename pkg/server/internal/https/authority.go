package https

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3/acme"
	"go.uber.org/zap"
)

// DefaultDirectory is Let's Encrypt's.
const DefaultDirectory = certmagic.LetsEncryptProductionCA

const (
	ordersAtOnce = 4
	orderTime    = 3 * time.Minute
)

// authority orders certificates through CertMagic.
type authority struct {
	issuer *certmagic.ACMEIssuer
	turns  chan struct{}
}

// newAuthority takes a port on which this process listens. CertMagic opens one for challenges unless it finds that
// one taken, and here the routers answer them.
func newAuthority(settings Settings, accounts *vault, ownPort int) *authority {
	template := certmagic.ACMEIssuer{
		CA: settings.Directory, Email: settings.Email, Agreed: true, Logger: zap.NewNop(),
		ListenHost: "127.0.0.1", AltHTTPPort: ownPort, DisableTLSALPNChallenge: true, DisableDistributedSolvers: true,
	}
	if settings.Root != "" {
		template.TrustedRoots = x509.NewCertPool()
		template.TrustedRoots.AppendCertsFromPEM([]byte(settings.Root))
	}
	issuer := certmagic.NewACMEIssuer(&certmagic.Config{Storage: accounts, Logger: template.Logger}, template)
	return &authority{issuer, make(chan struct{}, ordersAtOnce)}
}

// issue gets a certificate for a new key.
func (a *authority) issue(ctx context.Context, host string) (issued, error) {
	select {
	case a.turns <- struct{}{}:
		defer func() { <-a.turns }()
	case <-ctx.Done():
		return issued{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, orderTime)
	defer cancel()
	if err := a.issuer.PreCheck(ctx, []string{host}, false); err != nil {
		return issued{}, err
	}
	key, request, err := newRequest(host)
	if err != nil {
		return issued{}, err
	}
	answer, err := a.issuer.Issue(ctx, request)
	if problem, ok := errors.AsType[acme.Problem](err); ok && problem.Detail != "" {
		return issued{}, errors.New("the authority says: " + problem.Detail)
	} else if err != nil {
		return issued{}, err
	}
	result := pair{Chain: string(answer.Certificate), Key: string(key)}
	parsed, err := result.parse()
	if err != nil {
		return issued{}, err
	}
	return issued{result, a.issuer.CA, parsed.Leaf.NotBefore, parsed.Leaf.NotAfter}, nil
}

func newRequest(host string) (keyPEM []byte, _ *x509.CertificateRequest, _ error) {
	key, err := certmagic.DefaultKeyGenerator.GenerateKey()
	if err != nil {
		return nil, nil, err
	}
	if keyPEM, err = certmagic.PEMEncodePrivateKey(key); err != nil {
		return nil, nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{host}}, key)
	if err != nil {
		return nil, nil, err
	}
	request, err := x509.ParseCertificateRequest(der)
	return keyPEM, request, err
}

// wantsRenewal reports whether the authority asks for a certificate to be replaced now, as before it revokes one.
func (a *authority) wantsRenewal(ctx context.Context, certificate issued) bool {
	parsed, err := certificate.parse()
	if err != nil {
		return true
	}
	info, err := a.issuer.GetRenewalInfo(ctx, certmagic.Certificate{Certificate: parsed})
	return err == nil && info.HasWindow() && time.Now().After(info.SuggestedWindow.Start)
}

// renewalTime leaves a third of a certificate's life for trying. One of another authority is due at once.
func (a *authority) renewalTime(certificate issued) time.Time {
	if certificate.Directory != a.issuer.CA {
		return time.Time{}
	}
	return certificate.NotAfter.Add(-certificate.NotAfter.Sub(certificate.NotBefore) / 3)
}

// answerTo is the answer to the challenge at a host and path, or "" if no order waits for one there.
func answerTo(host, path string) string {
	if challenge, open := certmagic.GetACMEChallenge(host); open && challenge.HTTP01ResourcePath() == path {
		return challenge.KeyAuthorization
	}
	return ""
}

func (p pair) parse() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Chain), []byte(p.Key))
}
