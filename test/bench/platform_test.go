package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/testutil/kindtest"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

var scratch string

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(scratch)
	m.Run()
}

// builtProgram is built as a release is.
var builtProgram = sync.OnceValue(func() string {
	program := filepath.Join(scratch, "fission")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "../../cmd/fission")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return must(program, build.Run())
})

// platform is a cluster of a benchmark's own, with default settings.
type platform struct {
	local.Status
	program string
	home    local.Home
	client  *api.Client
	serial  int
}

func newPlatform(b *testing.B, driver local.Driver) *platform {
	return newPlatformOf(b, builtProgram(), driver)
}

func newPlatformOf(b *testing.B, program string, driver local.Driver) *platform {
	if driver == local.Kind {
		kindtest.Engine(b)
	}
	p := &platform{program: program, home: local.Home{Dir: must(os.MkdirTemp(scratch, ""))}}
	b.Cleanup(func() { p.run(b, "down", "--delete", "--yes") })
	p.up(b, "--driver", string(driver), "--port", "0")
	return p
}

func (p *platform) up(b *testing.B, flags ...string) {
	p.run(b, append([]string{"up"}, flags...)...)
	p.Status, p.client = must(p.home.Status(b.Context())), must(p.home.Connect(b.Context()))
}

func (p *platform) run(b *testing.B, args ...string) string {
	command := exec.Command(p.program, args...)
	command.Env = append(os.Environ(), "FISSION_HOME="+p.home.Dir)
	output, err := command.CombinedOutput()
	if err != nil {
		b.Fatalf("fission %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// language is a runtime, with a hello function whose answer is its one parameter.
type language struct {
	runtime     api.Builtin
	file, hello string
}

var (
	node   = language{api.Node, "hello.js", "module.exports = async () => ({status: 200, body: %q});\n"}
	python = language{api.Python, "hello.py", "def main():\n    return %q\n"}
	golang = language{
		api.Go, "hello.go", "package main\n\nimport \"net/http\"\n\n" +
			"func Handler(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(%q)) }\n",
	}
)

// saved writes a file, and returns its path.
func saved(name, content string) string {
	path := filepath.Join(must(os.MkdirTemp(scratch, "")), name)
	return must(path, os.WriteFile(path, []byte(content), 0o644))
}

// environment makes the language's environment, which is deleted with its functions when the benchmark ends.
func (p *platform) environment(b *testing.B, l language, flags ...string) {
	p.run(b, append([]string{"env", "create", string(l.runtime), "--runtime", string(l.runtime)}, flags...)...)
	b.Cleanup(func() {
		p.deleteFunctions(b)
		p.run(b, "env", "delete", string(l.runtime))
		await(b, "the pool to go", func() bool { return len(p.pods(api.RoleGeneric)) == 0 })
	})
}

// deploy makes a function with a route of the same name, and returns its URL.
func (p *platform) deploy(b *testing.B, l language, name, source string, flags ...string) string {
	p.run(b, append([]string{"fn", "create", name, "--env", string(l.runtime), "--code", saved(l.file, source),
		"--url", "/" + name, "--method", "GET", "--method", "POST"}, flags...)...)
	return p.RouterURL + "/" + name
}

// hellos makes functions that each answer with their own name, and returns the names.
func (p *platform) hellos(b *testing.B, l language, count int) (names []string) {
	for range count {
		p.serial++
		names = append(names, fmt.Sprint("hello-", p.serial))
	}
	for some := range slices.Chunk(names, 200) {
		var writes []api.Write
		for _, name := range some {
			for _, obj := range l.helloObjects(name) {
				writes = append(writes, api.Write{Action: api.Create, Object: obj})
			}
		}
		must(p.client.Apply(b.Context(), writes))
	}
	return names
}

func (l language) helloObjects(name string) []api.Object {
	meta := metav1.ObjectMeta{Namespace: "default", Name: name, Annotations: map[string]string{api.OwnerAnnotation: name}}
	environment, code := api.Reference{Name: string(l.runtime)}, api.LiteralArchive(fmt.Appendf(nil, l.hello, name))
	code.Filename = l.file
	return []api.Object{
		&api.Package{ObjectMeta: meta, Spec: api.PackageSpec{Environment: environment, Deployment: code}},
		&api.Function{ObjectMeta: meta, Spec: api.FunctionSpec{
			Environment: environment,
			Package:     api.FunctionPackage{PackageRef: api.PackageRef{Reference: api.Reference{Name: name}}},
		}},
		&api.HTTPTrigger{ObjectMeta: meta, Spec: api.HTTPTriggerSpec{
			RelativeURL: "/" + name, FunctionReference: api.FunctionReference{Name: name},
		}},
	}
}

func (p *platform) deleteFunctions(b *testing.B) {
	functions := api.Of[*api.Function](p.client)
	for _, fn := range must(functions.List(context.Background(), "")) {
		must(fn, functions.Delete(context.Background(), fn.Namespace, fn.Name))
	}
	await(b, "the instances to go", func() bool { return len(p.pods(api.RoleSpecialized)) == 0 })
}

func (p *platform) pods(role api.PodRole) []api.Pod {
	return slices.DeleteFunc(must(p.client.Live(context.Background(), "")).Pods, func(pod api.Pod) bool {
		return pod.Role != role
	})
}

// settle waits until the pool is at rest, and the CPU load of filling it has passed.
func (p *platform) settle(b *testing.B) {
	await(b, "a pool at rest", func() bool {
		pool := p.pods(api.RoleGeneric)
		return len(pool) > 0 && len(pool) <= api.DefaultPoolsize && !slices.ContainsFunc(pool, func(pod api.Pod) bool {
			return pod.State != api.PodRunning
		})
	})
	p.coolDown()
}

func (p *platform) coolDown() {
	time.Sleep(map[local.Driver]time.Duration{local.Embedded: 700 * time.Millisecond,
		local.Kind: 4 * time.Second}[p.Driver])
}

var client = &http.Client{Timeout: 3 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 50}}

// expect fails unless a URL answers 200 with this body.
func expect(b *testing.B, url, want string) {
	response := must(client.Get(url))
	defer response.Body.Close()
	if got := string(must(io.ReadAll(response.Body))); got != want || response.StatusCode != http.StatusOK {
		b.Errorf("%s answered %s: %s", url, response.Status, got)
	}
}

func atOnce(count int, work func(i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { work(i) })
	}
	group.Wait()
}
