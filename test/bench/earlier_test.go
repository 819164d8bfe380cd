package bench

import (
	"flag"
	"fmt"
	"testing"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

var earlier = flag.String("earlier", "", "the program of an earlier release, for BenchmarkEarlier")

// BenchmarkEarlier has an earlier release as the baseline of what every user waits for.
func BenchmarkEarlier(b *testing.B) {
	if *earlier == "" {
		b.Skip("name the program of an earlier release with -earlier")
	}
	ours, other := newPlatform(b, local.Embedded), newPlatformOf(b, *earlier, local.Embedded)
	b.Run("CommandLine", func(b *testing.B) {
		start := func(p *platform) func() float64 {
			return func() float64 {
				return typically(20, func() float64 { return milliseconds(func() { p.run(b, "version", "--client-only") }) })
			}
		}
		compare(b, "ms", start(ours), start(other))
	})
	for _, l := range []language{node, python, golang} {
		b.Run("ColdStart/"+string(l.runtime), func(b *testing.B) {
			compare(b, "ms", ours.restarts(b, l), other.restarts(b, l))
		})
	}
}

// restarts times the first call of a function whose instance has gone. It changes the cluster only by its own program.
func (p *platform) restarts(b *testing.B, l language) func() float64 {
	name := string(l.runtime)
	p.run(b, "env", "create", name, "--runtime", name)
	url := p.deploy(b, l, name, fmt.Sprintf(l.hello, name), "--idletimeout", "1")
	expect(b, url, name)
	return func() float64 {
		await(b, "the instance to go", func() bool { return len(p.pods(api.RoleSpecialized)) == 0 })
		p.coolDown()
		return milliseconds(func() { expect(b, url, name) })
	}
}
