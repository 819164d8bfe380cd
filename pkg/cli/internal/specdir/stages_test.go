package specdir

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
)

const staged = `kind: Function
metadata: {name: api, namespace: default}
spec:
  functionTimeout: ${TIMEOUT}
  onceOnly: "${ONCE}"
  resources: {limits: {memory: "${MEMORY}Mi"}}
  env:
  - name: GREETING # Shown to all.
    value: ${GREETING}
  - {name: TEXT, value: "${HOME} $GREETING $${GREETING} $${HOME} <${TIMEOUT}>"}
---
kind: HTTPTrigger
metadata: {name: plain}
spec: {relativeurl: /}
---
kind: HTTPTrigger
metadata: {name: hosted}
spec: {relativeurl: /, host: www.example.com}
---
kind: DeploymentConfig
name: My Shop
uid: u1
variables: {TIMEOUT: 30, ONCE: false, MEMORY: 64, GREETING: hello}
stages:
  staging:
  production:
    namespace: my-shop-live
    host: "*"
    values: {TIMEOUT: 5, ONCE: true, MEMORY: 128, GREETING: "welcome"}
`

func readStaged(t *testing.T, text, stage string) (*Directory, error) {
	path := t.TempDir()
	if err := os.WriteFile(filepath.Join(path, "app.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(Options{Path: path, Namespace: "here", Stage: stage})
}

func TestEachStageHasItsOwnNamespaceHostsAndValues(t *testing.T) {
	for stage, want := range map[string]string{
		"":           `default "" www.example.com 30 false 64Mi hello`,
		"staging":    `my-shop-staging "my-shop.staging.localhost" www.example.com 30 false 64Mi hello`,
		"production": `my-shop-live "" www.example.com 5 true 128Mi welcome`,
		"pr-1":       `my-shop-pr-1 "my-shop.pr-1.localhost" pr-1.www.example.com 30 false 64Mi hello`,
	} {
		d, err := readStaged(t, "\ufeff"+strings.ReplaceAll(staged, "\n", "\r\n"), stage)
		if err != nil || len(d.Warnings) > 0 {
			t.Fatal(err, d.Warnings)
		}
		fn, routes := Objects[*api.Function](d)[0], Objects[*api.HTTPTrigger](d)
		got := fmt.Sprintf("%s %q %s %d %v %s %s", fn.Namespace, routes[0].Spec.Host, routes[1].Spec.Host,
			fn.Spec.FunctionTimeout, fn.Spec.OnceOnly, fn.Spec.Resources.Limits.Memory(), fn.Spec.Env[0].Value)
		if got != want {
			t.Errorf("stage %q: got %s, want %s", stage, got, want)
		}
		want := fmt.Sprintf("${HOME} $GREETING ${GREETING} $${HOME} <%d>", fn.Spec.FunctionTimeout)
		if got := fn.Spec.Env[1].Value; got != want {
			t.Errorf("stage %q: the text became %q", stage, got)
		}
	}
}

func TestLocalHostsMoveWithTheStage(t *testing.T) {
	for _, c := range []struct{ host, stage, want string }{
		{"my-shop.localhost", "", "my-shop.localhost"},
		{"my-shop.localhost", "pr-1", "my-shop.pr-1.localhost"},
		{"my-shop.localhost", "production", ""},
		{"admin.localhost", "staging", "admin.staging.localhost"},
	} {
		d, err := readStaged(t, strings.Replace(staged, "www.example.com", c.host, 1), c.stage)
		if got := Objects[*api.HTTPTrigger](d)[1].Spec.Host; err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestAPreviewLeavesGatewayHostsAndToolNamesToTheOtherStages(t *testing.T) {
	text := strings.NewReplacer(
		"host: www.example.com", "routeConfig: {hostnames: [www.example.com]}",
		"  env:", "  tool: {toolName: search}\n  env:").Replace(staged)
	for stage, want := range map[string]string{
		"production": "www.example.com search", "pr-1": "pr-1.www.example.com pr-1-search",
	} {
		d, err := readStaged(t, text, stage)
		if err != nil {
			t.Fatal(err)
		}
		got := Objects[*api.HTTPTrigger](d)[1].Spec.RouteConfig.Hostnames[0] + " " + Objects[*api.Function](d)[0].ToolName()
		if got != want {
			t.Errorf("stage %q: got %s, want %s", stage, got, want)
		}
	}
}

func TestAValueStaysOneValueWhateverItHolds(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"", "null", "~", "1e3", "007", "no", "a: b", "\n", "---", "- x", "#", "*a", `"`, "'", "\\", "{", "]", " ", "é",
		"${TIMEOUT}", "$${GREETING}", "$",
	})
	rapid.Check(t, func(r *rapid.T) {
		value := strings.Join(rapid.SliceOfN(pieces, 1, 5).Draw(r, "pieces"), "")
		d, err := readStaged(t, strings.Replace(staged, `"welcome"`, strconv.Quote(value), 1), "production")
		if err != nil || len(d.Documents) != 3 {
			r.Fatal(err, d.Documents)
		}
		if env := Objects[*api.Function](d)[0].Spec.Env; len(env) != 2 || env[0].Value != value {
			r.Errorf("%q became %+v", value, env)
		}
	})
}

func TestMistakesInStagesAreNamed(t *testing.T) {
	for _, c := range []struct{ from, to, stage, want string }{
		{"{TIMEOUT: 5", "{TIMOUT: 5", "", `:29: stages.production.values.TIMOUT: is not declared under variables. Did you`},
		{"TIMEOUT: 5", "TIMEOUT: soon", "production", `:4: spec.functionTimeout: expected a whole number, found "soon"`},
		{"TIMEOUT: 5", `TIMEOUT: ""`, "production", `:4: spec.functionTimeout: expected a whole number`},
		{"MEMORY: 128", "MEMORY: [1]", "", `:29: stages.production.values.MEMORY: expected text`},
		{"{TIMEOUT: 30", "{A-B: 1, TIMEOUT: 30", "", `:23: variables.A-B: use letters`},
		{"my-shop-live", "my-shop-staging", "staging", `the stage production has the namespace "my-shop-staging" too`},
		{"my-shop-live", "Live", "", `:27: stages.production.namespace: use at most 63`},
		{`"*"`, "example.com:80", "", `:28: stages.production.host: must be a host name`},
		{"stages:", "---\nkind: DeploymentConfig\nuid: u1\nstages:", "", "keep them in one"},
		{stage: "live", want: "which is that of the stage production"},
		{stage: "Feature/X", want: `as in "feature-x"`},
	} {
		_, err := readStaged(t, strings.Replace(staged, c.from, c.to, 1), c.stage)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestLongStageNamesGetValidNamespacesOfTheirOwn(t *testing.T) {
	a, _ := readStaged(t, staged, strings.Repeat("x", 62)+"a")
	b, _ := readStaged(t, staged, strings.Repeat("x", 62)+"b")
	if len(a.Namespace) != 63 || a.Namespace == b.Namespace {
		t.Errorf("they got %s and %s", a.Namespace, b.Namespace)
	}
}

func TestAnEditKeepsTheVariablesThatItDoesNotChange(t *testing.T) {
	d, _ := readStaged(t, staged, "")
	changed := Objects[*api.Function](d)[0].DeepCopy()
	changed.Spec.Env = append(changed.Spec.Env[:1], api.EnvVar{Name: "ADDED"})
	var edit Edit
	edit.Replace(d.Documents[0], changed)
	if err := edit.Write(); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(d.Documents[0].File)
	for _, want := range []string{"functionTimeout: ${TIMEOUT}", "value: ${GREETING}", "# Shown to all.", "ADDED"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
