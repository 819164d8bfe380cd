package variables

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"fission.local/fission/pkg/server/api"
)

func TestEachFlagReplacesItsOwnList(t *testing.T) {
	apply := func(spec *api.FunctionSpec, line string) error {
		var f Flags
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		f.Add(flags)
		if err := flags.Parse(strings.Fields(strings.ReplaceAll(line, "--", "--env-from-"))); err != nil {
			t.Fatal(err)
		}
		return f.Apply(spec)
	}
	const refused = "takes NAME, NAME/KEY or NAME/KEY:VARIABLE"
	for line, want := range map[string]string{
		"":                                "PLAIN,C (configmap c/C),S (secret s/k),* (secret all)",
		"--secret=":                       "PLAIN,C (configmap c/C)",
		"--secret a --secret b/KEY":       "PLAIN,C (configmap c/C),KEY (secret b/KEY),* (secret a)",
		"--configmap d":                   "PLAIN,S (secret s/k),* (secret all),* (configmap d)",
		"--secret a/k:PLAIN --configmap=": "PLAIN (secret a/k)",
		"--secret /k":                     refused,
		"--secret a/":                     refused,
		"--configmap a/k:":                refused,
		"--secret A=b":                    refused,
	} {
		spec := &api.FunctionSpec{Env: []api.EnvVar{{Name: "PLAIN", Value: "x"}}}
		if err := apply(spec, "--secret all --secret s/k:S --configmap c/C"); err != nil {
			t.Fatal(err)
		}
		if err := apply(spec, line); err != nil && !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		} else if got := Describe(spec); err == nil && got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
