package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

func BenchmarkEmbedded(b *testing.B) {
	p := newPlatform(b, local.Embedded)
	b.Run("Up", func(b *testing.B) { measure(b, "ms", func() float64 { return p.restart(b) }) })
	b.Run("IdleServer", func(b *testing.B) { measure(b, "MiB", func() float64 { return p.residentKiB(b) / 1024 }) })
	b.Run("FnList", func(b *testing.B) {
		p.environment(b, node, "--poolsize", "0")
		p.hellos(b, node, 1)
		timed := func(args ...string) func() float64 {
			return func() float64 {
				return typically(20, func() float64 { return milliseconds(func() { p.run(b, args...) }) })
			}
		}
		compare(b, "ms", timed("fn", "list"), timed("version", "--client-only"))
	})
	p.benchmarkCold(b)
	b.Run("Update/node", func(b *testing.B) { p.benchmarkUpdate(b, node) })
	b.Run("Warm/node", p.benchmarkWarmNode)
	b.Run("Warm/flask", p.benchmarkWarmFlask)
	b.Run("Protected", p.benchmarkProtected)
	b.Run("Echo", p.benchmarkEcho)
	b.Run("SecondInstance", p.benchmarkSecondInstance)
	p.benchmarkGo(b)
	p.benchmarkCommand(b)
}

// restart times "fission up" on a stopped cluster.
func (p *platform) restart(b *testing.B) float64 {
	p.run(b, "down")
	return milliseconds(func() { p.up(b) })
}

// rateAfterUp is the mean warm rate in the minute after "fission up".
func (p *platform) rateAfterUp(b *testing.B) func() float64 {
	return func() float64 {
		p.restart(b)
		var sum, count float64
		for began := time.Now(); time.Since(began) < time.Minute; count++ {
			sum += wrk(b, p.RouterURL+"/hello", 50).rate
		}
		return sum / count
	}
}

// awaitStatuses waits for the last part of creating functions and their routes, which a restart would only put off.
func (p *platform) awaitStatuses(b *testing.B, names []string) {
	for _, name := range names {
		for _, kind := range []api.Kind{api.KindFunction, api.KindHTTPTrigger} {
			await(b, "the status of "+name, func() bool {
				return len(api.StatusOf(must(p.client.Objects(kind).Get(b.Context(), "default", name))).Conditions) > 0
			})
		}
	}
}

func (p *platform) residentKiB(b *testing.B) float64 {
	return must(strconv.ParseFloat(strings.TrimSpace(string(printed(b, "ps", "-o", "rss=", "-p", fmt.Sprint(p.PID)))), 64))
}

// BenchmarkManyFunctions compares a cluster of many functions and routes with a cluster of one.
func BenchmarkManyFunctions(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) { benchmarkManyFunctions(b, count) })
	}
}

func benchmarkManyFunctions(b *testing.B, count int) {
	one, many := newPlatform(b, local.Embedded), newPlatform(b, local.Embedded)
	for _, p := range []*platform{one, many} {
		p.run(b, "env", "create", "node", "--runtime", "node")
		p.deploy(b, node, "hello", fmt.Sprintf(node.hello, "hello"))
	}
	many.awaitStatuses(b, many.hellos(b, node, count-1))
	b.Run("Up", func(b *testing.B) { measure(b, "ms", func() float64 { return many.restart(b) }) })
	b.Run("WarmAfterUp", func(b *testing.B) { compare(b, "req/s", many.rateAfterUp(b), one.rateAfterUp(b)) })
	b.Run("Memory", func(b *testing.B) {
		time.Sleep(5 * time.Second)
		measure(b, "KiB/function", func() float64 { return (many.residentKiB(b) - one.residentKiB(b)) / float64(count) })
	})
	b.Run("Warm", func(b *testing.B) { compareRates(b, many.RouterURL+"/hello", one.RouterURL+"/hello", 50) })
	b.Run("Update", func(b *testing.B) {
		compare(b, "ms", func() float64 { return many.update(b, node, "hello") },
			func() float64 { return one.update(b, node, "hello") })
	})
}
