package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"fission.local/fission/pkg/local"
)

func TestEmbedded(t *testing.T) { runScripts(t, embedded) }
func TestKind(t *testing.T)     { runScripts(t, kind) }

// script is what the commands of one running script share.
type script struct {
	tb      testing.TB
	cluster *cluster
}

func scriptOf(ts *testscript.TestScript) *script { return ts.Value("script").(*script) }

// runScripts runs testdata/*.txtar, and the scripts of the backend alone in testdata/<driver>.
func runScripts(t *testing.T, b *backend) {
	b.require(t)
	common, _ := filepath.Glob("testdata/*.txtar")
	own, _ := filepath.Glob(filepath.Join("testdata", string(b.driver), "*.txtar"))
	repository, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Files:               append(common, own...),
		RequireExplicitExec: true,
		Cmds:                scriptCommands(),
		Condition: func(name string) (bool, error) {
			if name == "full" {
				return longOr(true, false), nil
			}
			if name != string(local.Embedded) && name != string(local.Kind) {
				return false, os.ErrInvalid
			}
			return name == string(b.driver), nil
		},
		Setup: func(env *testscript.Env) error {
			s := &script{tb: env.T().(testing.TB)}
			env.Values["script"] = s
			for _, name := range []string{"HOME", "DOCKER_HOST"} {
				env.Setenv(name, os.Getenv(name))
			}
			env.Setenv("TMPDIR", os.TempDir())
			env.Setenv("REPO", repository)
			s.use(b.shared(s.tb), env.Setenv)
			return nil
		},
	})
}

func (s *script) use(c *cluster, setenv func(name, value string)) {
	s.cluster = c
	for _, variable := range c.variables() {
		name, value, _ := strings.Cut(variable, "=")
		setenv(name, value)
	}
	setenv("NS", c.namespace)
	setenv("ROUTER", c.routerURL)
	setenv("CLUSTER_KUBECONFIG", c.kubeconfig)
}
