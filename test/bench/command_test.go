package bench

import (
	"fmt"
	"strings"
	"testing"
)

const goServerMain = `
func main() { http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(Handler)) }
`

// benchmarkCommand shows what a command's parent adds to a cold start, with one Go executable that runs as an
// app and as a function.
func (p *platform) benchmarkCommand(b *testing.B) {
	source := strings.Replace(fmt.Sprintf(golang.hello, "hello"), "\nimport", "\nimport \"os\"\nimport", 1) + goServerMain
	deploy := func(b *testing.B, kind string) string { return p.deploy(b, golang, kind, source, "--kind", kind) }
	b.Run("ColdStart/command", func(b *testing.B) {
		p.environment(b, golang)
		cold := func(kind string) func() float64 {
			return func() float64 {
				url := deploy(b, kind)
				defer p.deleteFunctions(b)
				return milliseconds(func() { expect(b, url, "hello") })
			}
		}
		compare(b, "ms", cold("app"), cold("function"))
	})
}
