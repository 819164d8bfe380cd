package bench

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"fission.local/fission/internal/testutil/lacking"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// newUnconfinedPlatform is an embedded cluster as on a kernel without Landlock.
func newUnconfinedPlatform(b *testing.B) *platform {
	p := &platform{home: local.Home{Dir: must(os.MkdirTemp(scratch, ""))}}
	b.Cleanup(func() { p.run(b, "down", "--delete", "--yes") })
	up := exec.Command(builtProgram(), "up", "--driver", string(local.Embedded), "--port", "0")
	up.Env = append(os.Environ(), "FISSION_HOME="+p.home.Dir)
	must(0, lacking.Calls([]uint32{unix.SYS_LANDLOCK_CREATE_RULESET}, up.Run))
	p.up(b)
	return p
}

// BenchmarkConfinement compares cold starts with those of the same program unconfined.
func BenchmarkConfinement(b *testing.B) {
	confined, plain := newPlatform(b, local.Embedded), newUnconfinedPlatform(b)
	isConfined := func(p *platform) bool { return must(p.client.Info(b.Context())).Confinement.Confined() }
	if !isConfined(confined) || isConfined(plain) {
		b.Skip("this needs a kernel with Landlock")
	}
	for _, l := range []language{node, python} {
		b.Run(string(l.runtime), func(b *testing.B) {
			confined.environment(b, l)
			plain.environment(b, l)
			compare(b, "ms", confined.coldStarts(b, l, 1), plain.coldStarts(b, l, 1))
		})
	}
	b.Run("go", func(b *testing.B) {
		coldStart := func(p *platform) func() float64 {
			p.environment(b, golang)
			url := p.deploy(b, golang, "hello", fmt.Sprintf(golang.hello, "hello"), "--idletimeout", "1")
			return func() float64 {
				await(b, "the instance to go", func() bool { return len(p.pods(api.RoleSpecialized)) == 0 })
				return milliseconds(func() { expect(b, url, "hello") })
			}
		}
		compare(b, "ms", coldStart(confined), coldStart(plain))
	})
}
