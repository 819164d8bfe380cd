package bench

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// callsPlatform has the function "hello", its asynchronous route /later, and room for a few million calls.
func callsPlatform(b *testing.B) (p *platform, warm string) {
	p = newPlatform(b, local.Embedded)
	p.up(b, "--max-calls-size", "32Gi")
	p.environment(b, node)
	warm = p.deploy(b, node, "hello", fmt.Sprintf(node.hello, "hello"))
	p.run(b, "route", "create", "later", "--function", "hello", "--url", "/later", "--invocation-mode", "async")
	return p, warm
}

func (p *platform) acceptDelayed(b *testing.B) (perSecond float64) {
	return wrk(b, p.RouterURL+"/later", 50, "wrk", "-H", api.DelayHeader+": 24h").rate
}

func (p *platform) unfinishedCalls(b *testing.B) (count int) {
	for _, counts := range must(p.client.CountCalls(b.Context(), "")) {
		count += counts.Unfinished
	}
	return count
}

// BenchmarkDrainCalls compares running a backlog of calls with warm HTTP calls of the same function.
func BenchmarkDrainCalls(b *testing.B) {
	p, warm := callsPlatform(b)
	compare(b, "calls/s", func() float64 {
		defer p.run(b, "call", "purge")
		p.acceptDelayed(b)
		count := p.unfinishedCalls(b)
		return 1000 * float64(count) / milliseconds(func() {
			p.run(b, "call", "retry", "--all", "--state", "waiting")
			await(b, "the calls to drain", func() bool { return p.unfinishedCalls(b) == 0 })
		})
	}, func() float64 { return wrk(b, warm, 50).rate })
}

// BenchmarkMillionCalls compares a server with a million calls waiting, each with a key, and one with none.
func BenchmarkMillionCalls(b *testing.B) {
	const count = 1_000_000
	full, _ := callsPlatform(b)
	empty, _ := callsPlatform(b)
	idle := full.residentKiB(b)
	fill := milliseconds(func() { must(full.client.ImportCalls(b.Context(), delayedCalls(count), false)) })
	filled := full.residentKiB(b)
	full.run(b, "down")
	restart := milliseconds(func() {
		full.up(b)
		if got := full.unfinishedCalls(b); got != count {
			b.Fatalf("%d calls wait", got)
		}
	})
	restarted := full.residentKiB(b)
	compare(b, "req/s", func() float64 { return full.acceptDelayed(b) }, func() float64 {
		defer empty.run(b, "call", "purge")
		defer empty.run(b, "call", "cancel", "--all")
		return empty.acceptDelayed(b)
	})
	b.ReportMetric((filled-idle)/1024, "MiB-over-idle")
	b.ReportMetric((restarted-idle)/1024, "MiB-after-restart")
	b.ReportMetric(fill/1000, "s-to-fill")
	b.ReportMetric(restart/1000, "s-to-restart")
}

func delayedCalls(count int) func(func(api.SavedCall, error) bool) {
	request := []byte("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n" + strings.Repeat("x", 100))
	return func(yield func(api.SavedCall, error) bool) {
		for range count {
			call := api.AsyncCall{
				ID: strings.ToLower(rand.Text()), Namespace: "default", Function: "hello", Route: "later",
				State: api.CallWaiting, Created: time.Now(), Due: time.Now().Add(24 * time.Hour),
			}
			if !yield(api.SavedCall{AsyncCall: call, HTTP: request, Key: call.ID}, nil) {
				return
			}
		}
	}
}
