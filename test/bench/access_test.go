package bench

import (
	"fmt"
	"testing"

	"fission.local/fission/internal/testutil/oidctest"
)

// benchmarkProtected compares routes that check their callers, with a rate limit that is never
// reached, with an open route to the same function. Both are sent the credential.
func (p *platform) benchmarkProtected(b *testing.B) {
	p.environment(b, node)
	open, provider := p.deploy(b, node, "hello", fmt.Sprintf(node.hello, "hello")), oidctest.Start(b)
	expect(b, open, "hello")
	p.run(b, "secret", "create", "callers", "--from-literal", "ann=ann-key")
	b.Cleanup(func() { p.run(b, "secret", "delete", "callers") })
	row := func(name, credential string, flags ...string) {
		create := []string{"route", "create", name, "--function", "hello", "--url", "/" + name, "--rate-limit", "1000000/s"}
		p.run(b, append(create, flags...)...)
		defer p.run(b, "route", "delete", name)
		rate := func(b *testing.B, url string) func() float64 {
			return func() float64 { return wrk(b, url, 50, "wrk", "-H", "Authorization: Bearer "+credential).rate }
		}
		b.Run(name, func(b *testing.B) { compare(b, "req/s", rate(b, p.RouterURL+"/"+name), rate(b, open)) })
	}
	row("key", "ann-key", "--api-keys", "callers")
	row("token", provider.Login("ann"), "--oidc-issuer", provider.Issuer, "--oidc-audience", provider.Audience)
}
