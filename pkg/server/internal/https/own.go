package https

import (
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ownCertificate is what has been read from the Secret that a route names.
type ownCertificate struct {
	secret  types.UID
	version string
	// good is the Secret's last content that could serve the host, so that a bad update takes no site down.
	good     pair
	notAfter time.Time
	problem  error
}

// read follows the Secret. Nothing is kept of one that has been deleted.
func (c ownCertificate) read(secret *corev1.Secret, host string) ownCertificate {
	if secret == nil {
		return ownCertificate{problem: errors.New("it does not exist")}
	}
	if secret.UID != c.secret {
		c = ownCertificate{secret: secret.UID}
	}
	if secret.ResourceVersion == c.version {
		return c
	}
	c.version = secret.ResourceVersion
	text := func(key string) string { return strings.TrimPrefix(string(secret.Data[key]), "\ufeff") }
	latest := pair{Chain: text(corev1.TLSCertKey), Key: text(corev1.TLSPrivateKeyKey)}
	notAfter, err := check(latest, host)
	if err == nil && time.Now().After(notAfter) && time.Now().Before(c.notAfter) {
		err = errors.New("its certificate ended at " + stamp(notAfter))
	}
	c.problem = err
	if err == nil {
		c.good, c.notAfter = latest, notAfter
	}
	return c
}

func check(p pair, host string) (notAfter time.Time, _ error) {
	if p.Chain == "" || p.Key == "" {
		return notAfter, errors.New("it needs the keys " + corev1.TLSCertKey + " and " + corev1.TLSPrivateKeyKey)
	}
	parsed, err := p.parse()
	if err != nil {
		return notAfter, err
	}
	return parsed.Leaf.NotAfter, parsed.Leaf.VerifyHostname(host)
}

// state never opens plain HTTP: the route says that its host has a certificate.
func (c ownCertificate) state(name, host string) (entry, metav1.Condition) {
	served := entry{pair: c.good, Redirect: true}
	switch {
	case c.problem != nil && c.good.Chain != "":
		return served, condition(false, "SecretUnusable", "secret %q cannot serve %s: %v. "+
			"Its earlier certificate serves until the controller restarts", name, host, c.problem)
	case c.problem != nil:
		return served, condition(false, "SecretUnusable", "secret %q cannot serve %s: %v", name, host, c.problem)
	case time.Now().After(c.notAfter):
		return served, condition(false, "Expired", "the certificate in secret %q ended at %s", name, stamp(c.notAfter))
	}
	return served, condition(true, "FromSecret", "the certificate in secret %q is valid until %s", name, stamp(c.notAfter))
}
