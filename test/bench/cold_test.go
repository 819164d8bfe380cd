package bench

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

const burst = 30

// firstBurst keeps a pool from growing, so that every round is like the first. BenchmarkKept has the repeated one.
var firstBurst = []string{"--poolsize", strconv.Itoa(api.DefaultPoolsize)}

// interpreters times the start of bare interpreters with their HTTP module, all at once.
func interpreters(b *testing.B, l language, count int) func() float64 {
	command := []string{"node", "-e", "require('http')"}
	if l == python {
		// What is on PATH may be a slow wrapper.
		command = []string{
			strings.TrimSpace(string(printed(b, "python3", "-c", "import sys; print(sys.executable)"))),
			"-c", "import http.server",
		}
	}
	return func() float64 {
		return milliseconds(func() {
			atOnce(count, func(int) {
				interpreter := exec.Command(command[0], command[1:]...)
				interpreter.Env = []string{} // As functions get. NODE_EXTRA_CA_CERTS alone triples Node's time.
				must(0, interpreter.Run())
			})
		})
	}
}

// interpretersInPod is interpreters for the environment's own image, whose build may start at another speed.
func (p *platform) interpretersInPod(b *testing.B, l language, count int) func() float64 {
	command := `node -e "require('http')"`
	if l == python {
		command = `python3 -c "import http.server"`
	}
	script := fmt.Sprintf("TIMEFORMAT=%%R; { time { for _ in {1..%d}; do %s & done; wait; }; } 2>&1", count, command)
	return func() float64 {
		pod := p.pods(api.RoleGeneric)[0]
		seconds := printed(b, "docker", "exec", pod.Node, "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "exec",
			pod.Name, "--", "bash", "-c", script)
		return 1000 * must(strconv.ParseFloat(strings.TrimSpace(string(seconds)), 64))
	}
}

// coldStarts times the first calls of new functions, all at once, to the last answer.
// Of several, it also reports how much of that time the median caller waits.
func (p *platform) coldStarts(b *testing.B, l language, count int) func() float64 {
	var shares []float64
	return func() float64 {
		names := p.hellos(b, l, count)
		p.settle(b)
		expect(b, p.RouterURL, "") // The connection to the router is no part of a cold start.
		waits := make([]float64, count)
		took := milliseconds(func() {
			atOnce(count, func(i int) { waits[i] = milliseconds(func() { expect(b, p.RouterURL+"/"+names[i], names[i]) }) })
		})
		shares = append(shares, median(waits)/took)
		if count > 1 {
			b.ReportMetric(median(shares), "median/last")
		}
		p.deleteFunctions(b)
		p.settle(b)
		return took
	}
}

func (p *platform) benchmarkCold(b *testing.B) {
	baseline := interpreters
	if p.Driver == local.Kind {
		baseline = p.interpretersInPod
	}
	for _, l := range []language{node, python} {
		b.Run("ColdStart/"+string(l.runtime), func(b *testing.B) {
			p.environment(b, l)
			compare(b, "ms", p.coldStarts(b, l, 1), baseline(b, l, 1))
		})
		b.Run("Burst/"+string(l.runtime), func(b *testing.B) {
			if p.Driver == local.Kind {
				p.environment(b, l, "--functions-per-container", "infinite")
			} else {
				p.environment(b, l, firstBurst...)
			}
			compare(b, "ms", p.coldStarts(b, l, burst), baseline(b, l, burst))
		})
	}
	b.Run("FiftyFirstRequests", func(b *testing.B) {
		p.environment(b, node)
		measure(b, "ms", func() float64 {
			name := p.hellos(b, node, 1)[0]
			p.settle(b)
			defer p.deleteFunctions(b)
			took := milliseconds(func() { atOnce(50, func(int) { expect(b, p.RouterURL+"/"+name, name) }) })
			if instances := p.pods(api.RoleSpecialized); len(instances) != 1 {
				b.Errorf("%d instances were started", len(instances))
			}
			return took
		})
	})
}

func (p *platform) benchmarkGo(b *testing.B) {
	b.Run("ColdStart/go", func(b *testing.B) {
		p.environment(b, golang)
		measure(b, "ms", func() float64 {
			url := p.deploy(b, golang, "hello", fmt.Sprintf(golang.hello, "hello"), "--idletimeout", "1")
			defer p.deleteFunctions(b)
			await(b, "the instance that proved it to go", func() bool { return len(p.pods(api.RoleSpecialized)) == 0 })
			return milliseconds(func() { expect(b, url, "hello") })
		})
	})
	b.Run("Update/go", func(b *testing.B) { p.benchmarkUpdate(b, golang) })
	b.Run("Warm/go", func(b *testing.B) {
		p.environment(b, golang)
		compareRates(b, p.deploy(b, golang, "hello", fmt.Sprintf(golang.hello, "hello")), bareGo(b), 50)
	})
}

func (p *platform) benchmarkUpdate(b *testing.B, l language) {
	p.environment(b, l)
	expect(b, p.deploy(b, l, "hello", fmt.Sprintf(l.hello, "hello")), "hello")
	measure(b, "ms", func() float64 { return p.update(b, l, "hello") })
}

// update times "fn update" with the call that follows it.
func (p *platform) update(b *testing.B, l language, name string) float64 {
	p.serial++
	answer := fmt.Sprint("update ", p.serial)
	source := saved(l.file, fmt.Sprintf(l.hello, answer))
	if l != golang {
		p.settle(b)
	}
	return milliseconds(func() {
		p.run(b, "fn", "update", name, "--code", source)
		expect(b, p.RouterURL+"/"+name, answer)
	})
}
