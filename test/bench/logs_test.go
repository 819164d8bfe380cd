package bench

import (
	"strings"
	"testing"

	"fission.local/fission/pkg/local"
)

// BenchmarkLogSearch times whole commands on a log that is at its limit, in which one line matches.
func BenchmarkLogSearch(b *testing.B) {
	p := newPlatform(b, local.Embedded)
	p.environment(b, node)
	url := p.deploy(b, node, "chatty", `module.exports = async ({ request: { url } }) => {
		if (url.endsWith('needle')) console.error('the needle 4711 is here');
		else for (let i = 0; i < 100; i++) console.log('handled order', i, 'for a customer in', Math.random(), 'seconds');
		return { status: 200, body: 'ok' };
	};`)
	for range 430 { // A little under two files of 5 MiB.
		expect(b, url, "ok")
	}
	expect(b, url+"?needle", "ok")
	await(b, "the last line", func() bool { return strings.Contains(p.run(b, "logs", "--tail", "1"), "needle") })
	id := strings.Fields(p.run(b, "logs", "--tail", "1"))[2]
	for name, flag := range map[string]string{
		"Word": "--grep=needle", "Pattern": `--grep=(?i)NEEDLE \d+`,
		"Level": "--level=error", "Request": "--request-id=" + id,
	} {
		b.Run(name, func(b *testing.B) {
			measure(b, "ms", func() float64 {
				return milliseconds(func() {
					if found := p.run(b, "logs", "chatty", flag); strings.TrimSpace(found) != "the needle 4711 is here" {
						b.Fatalf("found %.200q", found)
					}
				})
			})
		})
	}
}
