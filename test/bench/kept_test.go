package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

var idle = flag.Duration("idle", 10*time.Minute, "how long the app of BenchmarkKept is unused before each request")

// BenchmarkKept measures starts that are avoided, not made faster. Each row also has how many, and the memory that
// was kept for that.
func BenchmarkKept(b *testing.B) {
	for _, driver := range []local.Driver{local.Embedded, local.Kind} {
		b.Run(string(driver), func(b *testing.B) {
			p := newPlatform(b, driver)
			b.Run("BurstOfFunctions", p.benchmarkBurstOfFunctions)
			b.Run("BurstOfLambdaCalls", p.benchmarkBurstOfLambdaCalls)
			b.Run("IdleNext", p.benchmarkIdleNext)
		})
	}
}

func (p *platform) kept(b *testing.B) api.Kept { return must(p.client.Live(b.Context(), "")).Kept }

// avoiding does some work, and reports how many of the instances that it leaves were running before in some role.
func (p *platform) avoiding(b *testing.B, role api.PodRole, work func()) {
	before := p.pods(role)
	b.ReportMetric(float64(p.kept(b).Bytes)/(1<<20), "kept-MiB")
	work()
	avoided := slices.DeleteFunc(p.pods(api.RoleSpecialized), func(pod api.Pod) bool {
		return !slices.ContainsFunc(before, func(earlier api.Pod) bool { return earlier.Name == pod.Name })
	})
	b.ReportMetric(float64(len(avoided)), "avoided-starts")
}

func (p *platform) deleteInstances(b *testing.B) {
	for _, pod := range p.pods(api.RoleSpecialized) {
		must(0, p.client.DeletePod(b.Context(), pod.Namespace, pod.Name))
	}
	await(b, "the instances to go", func() bool { return len(p.pods(api.RoleSpecialized)) == 0 })
}

// compareRepeatedBursts times a burst after a first one, each time with no instance left. A burst returns its
// milliseconds.
func (p *platform) compareRepeatedBursts(b *testing.B, burstOfCalls func() float64) {
	rest := func() {
		p.deleteInstances(b)
		time.Sleep(4 * time.Second) // The pool's size is reviewed every three.
		await(b, "a pool at rest", func() bool {
			running := slices.DeleteFunc(p.pods(api.RoleGeneric), func(pod api.Pod) bool { return pod.State != api.PodRunning })
			return len(running) >= api.DefaultPoolsize+p.kept(b).Spares
		})
		p.coolDown()
	}
	baseline := interpreters(b, node, burst)
	if p.Driver == local.Kind {
		baseline = p.interpretersInPod(b, node, burst)
	}
	rest()
	compare(b, "ms", func() (took float64) {
		p.avoiding(b, api.RoleGeneric, func() { took = burstOfCalls() })
		rest()
		return took
	}, baseline)
}

func (p *platform) benchmarkBurstOfFunctions(b *testing.B) {
	p.environment(b, node)
	names := p.hellos(b, node, burst)
	calls := func() float64 {
		return milliseconds(func() { atOnce(burst, func(i int) { expect(b, p.RouterURL+"/"+names[i], names[i]) }) })
	}
	p.settle(b)
	calls()
	p.compareRepeatedBursts(b, calls)
}

const waitingHandler = `exports.handler = async (event) => {
	await new Promise(done => setTimeout(done, Number(event.queryStringParameters.ms)));
	return {statusCode: 200, body: 'hello'};
};
`

// The handler waits, so that each call needs an instance of its own. That wait is not counted.
func (p *platform) benchmarkBurstOfLambdaCalls(b *testing.B) {
	p.environment(b, node)
	url := p.deploy(b, node, "handler", waitingHandler)
	calls := func(wait int) float64 {
		took := milliseconds(func() { atOnce(burst, func(int) { expect(b, fmt.Sprint(url, "?ms=", wait), "hello") }) })
		return took - float64(wait)
	}
	p.deleteInstances(b) // With the one that proved the handler, the first burst would need a start less than the others.
	p.settle(b)
	calls(map[local.Driver]int{local.Embedded: 3000, local.Kind: 30_000}[p.Driver]) // It outlasts the first starts.
	p.compareRepeatedBursts(b, func() float64 { return calls(1000) })
}

// nextApp has one route, which is rendered for each request.
var nextApp = map[string]string{
	"package.json":    `{"dependencies": {"next": "16", "react": "19", "react-dom": "19"}}`,
	"next.config.mjs": "export default { output: 'standalone' };\n",
	"app/route.js":    "export const dynamic = 'force-dynamic';\nexport const GET = () => new Response('hello');\n",
}

// The app is built here, as a pod may reach no registry. On either backend, its own start is that on this machine.
func (p *platform) benchmarkIdleNext(b *testing.B) {
	prereq.Programs(b, "npm")
	dir := b.TempDir()
	must(0, os.Mkdir(filepath.Join(dir, "app"), 0o755))
	for name, content := range nextApp {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	printed(b, "sh", "-c", `cd "$0" && npm install && NEXT_TELEMETRY_DISABLED=1 npx next build`, dir)
	built, next := filepath.Join(dir, ".next", "standalone"), framework{start: "env HOSTNAME=127.0.0.1 node server.js"}
	archive := filepath.Join(dir, "app.zip")
	printed(b, "sh", "-c", `cd "$0" && python3 -m zipfile -c "$1" $(ls -A)`, built, archive)

	p.environment(b, node)
	p.run(b, "fn", "create", "next", "--env", "node", "--deploy", archive, "--command", next.start)
	expect(b, p.functionURL("next"), "hello")
	compare(b, "ms", func() (took float64) {
		time.Sleep(*idle)
		p.avoiding(b, api.RoleSpecialized, func() {
			expect(b, p.RouterURL, "") // The connection to the router is no part of it.
			took = milliseconds(func() { expect(b, p.functionURL("next"), "hello") })
		})
		return took
	}, func() float64 { return next.timeOwnStart(b, built) })
}
