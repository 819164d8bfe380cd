package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/local"
)

// BenchmarkEditLoop times what a developer waits for: a save under "fission dev" until the route
// gives the new answer, and a "spec apply" of 100 functions that finds nothing to do.
func BenchmarkEditLoop(b *testing.B) {
	for _, driver := range []local.Driver{local.Embedded, local.Kind} {
		b.Run(string(driver), func(b *testing.B) {
			p := newPlatform(b, driver)
			for _, l := range []language{node, python} {
				b.Run("SaveFile/"+string(l.runtime), func(b *testing.B) {
					p.environment(b, l)
					file := saved(l.file, "")
					p.timeSaves(b, l, file, file)
				})
				b.Run("SaveInProject/"+string(l.runtime), func(b *testing.B) {
					project := filepath.Join(b.TempDir(), "hello")
					p.run(b, "new", project, "--lang", string(l.runtime))
					defer p.run(b, "spec", "destroy", "--specdir", filepath.Join(project, "specs"))
					p.timeSaves(b, l, project, must(filepath.Glob(filepath.Join(project, "src", "*")))[0])
				})
			}
			b.Run("UnchangedApply", p.timeUnchangedApply)
		})
	}
}

func (p *platform) timeSaves(b *testing.B, l language, path, file string) {
	dev := exec.Command(builtProgram(), "dev", path)
	dev.Env = append(os.Environ(), "FISSION_HOME="+p.home.Dir)
	must(dev, dev.Start())
	defer func() { _ = must(dev.Process.Signal(os.Interrupt), dev.Wait()) }()
	save := func() {
		p.serial++
		want := fmt.Sprint("version ", p.serial)
		must(file, os.WriteFile(file, fmt.Appendf(nil, l.hello, want), 0o644))
		// await looks too seldom for a figure this small.
		deadline := time.Now().Add(5 * time.Minute)
		for ; answerOf(p.RouterURL+"/hello") != want; time.Sleep(2 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatal("the route never answered ", want)
			}
		}
	}
	save()
	measure(b, "ms", func() float64 {
		p.settle(b)
		return milliseconds(save)
	})
}

func answerOf(url string) string {
	response := must(client.Get(url))
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (p *platform) timeUnchangedApply(b *testing.B) {
	specs := filepath.Join(b.TempDir(), "specs")
	p.run(b, "spec", "init", "--specdir", specs)
	for i := range 100 {
		name := fmt.Sprint("f", i)
		code := filepath.Join(specs, "..", name+".js")
		must(code, os.WriteFile(code, fmt.Appendf(nil, node.hello, name), 0o644))
		p.run(b, "fn", "create", name, "--code", code, "--url", "/"+name, "--spec", "--specdir", specs)
	}
	first := milliseconds(func() { p.run(b, "spec", "apply", "--specdir", specs) })
	defer p.run(b, "spec", "destroy", "--specdir", specs)
	expect(b, p.RouterURL+"/f99", "f99")
	measure(b, "ms", func() float64 {
		return milliseconds(func() {
			if output := p.run(b, "spec", "apply", "--specdir", specs); !strings.Contains(output, "Everything up to date.") {
				b.Fatal(output)
			}
		})
	})
	b.ReportMetric(first, "first-ms")
}
