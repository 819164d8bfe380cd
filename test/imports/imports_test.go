// Package imports checks which packages may depend on which.
package imports

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	_ "fission.local/fission/pkg/cli" // So that go test runs this again when any import changes.
)

const module = "fission.local/fission/"

type rule struct {
	from      string
	forbidden []string
	why       string
}

func rules() []rule {
	const direction = "imports go one way: cmd, cli, local, server, api"
	const server, belowDrivers = "pkg/server/internal/", "drivers build on it, and it works the same under each"
	return []rule{
		{"pkg/cli", []string{module + "cmd"}, direction},
		{"pkg/local", []string{module + "cmd", module + "pkg/cli"}, direction},
		{"pkg/server", []string{module + "cmd", module + "pkg/cli", module + "pkg/local"}, direction},
		{"pkg/server/api", []string{strings.TrimSuffix(module, "/")}, "clients of the API should need nothing else of ours"},
		{"internal", []string{module + "pkg/cli", module + "pkg/local", module + "pkg/server/internal"},
			"both sides share these"},
		{"pkg/server", []string{"sigs.k8s.io/kind"}, "a server does not make clusters"},
		{"pkg/server", []string{
			"github.com/spf13/cobra", "github.com/spf13/viper", "github.com/charmbracelet", "github.com/briandowns/spinner",
		},
			"a server has no command line or terminal"},
		{server + "agent", []string{module + server + "driver"}, belowDrivers},
		{server + "storage", inServer("driver", "executor", "controller", "router", "background", "observe", "builder"),
			"every component builds on what stores"},
		{server + "observe", inServer("driver", "executor", "controller", "router", "background"),
			"every component reports to it"},
		{server + "web", inServer("storage", "observe", "table", "agent"), "it is plumbing"},
		{server + "driver", inServer("executor", "controller", "router", "background"), "the executor drives it"},
		{server + "router", inServer("executor", "driver"), "all that it knows comes from the table"},
		{server + "executor/rollout", inServer("storage", "driver", "web", "table"), "it does no I/O"},
		{"pkg/cli/internal/cmdutil", []string{module + "pkg/cli/internal/cmdflags", module + "pkg/cli/internal/project"},
			"those build on it"},
		{"cmd", []string{"k8s.io/client-go/kubernetes"},
			"its scheme registers every API type at each start; use internal/kube"},
		{"cmd", []string{"google.golang.org/grpc"}, "it would slow every start"},
		{"cmd", []string{"testing"}, "test helpers do not belong in the program"},
	}
}

func inServer(packages ...string) (paths []string) {
	for _, name := range packages {
		paths = append(paths, module+"pkg/server/internal/"+name)
	}
	return paths
}

func within(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

func TestImportsPointOneWay(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "../../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules() {
		checked := 0
		for line := range strings.Lines(string(listing)) {
			fields := strings.Fields(line)
			if !within(fields[0], module+rule.from) {
				continue
			}
			checked++
			for _, root := range rule.forbidden {
				if at := slices.IndexFunc(fields[1:], func(path string) bool { return within(path, root) }); at >= 0 {
					t.Errorf("%s depends on %s, but %s", fields[0], fields[1+at], rule.why)
				}
			}
		}
		if checked == 0 {
			t.Errorf("there is no package in %s", rule.from)
		}
	}
}
