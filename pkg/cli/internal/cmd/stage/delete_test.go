package stage

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

func TestDeletingAStageLeavesWhatOthersOwnOrUse(t *testing.T) {
	for _, c := range []struct {
		config stage.Config
		want   string
	}{
		{want: "ours private added own-key"},
		{config: stage.Config{Stages: map[string]stage.Declaration{"pr": {}}}, want: "ours private added"},
	} {
		s, _ := c.config.Find("shop", "pr")
		other, _ := c.config.Find("blog", "pr")
		live := objects{}
		add := func(in stage.Stage, kind api.Kind, name, spec string) {
			obj := kind.New()
			if err := yaml.Unmarshal([]byte("spec: {"+spec+"}"), obj); err != nil {
				t.Fatal(err)
			}
			obj.SetName(name)
			obj.SetNamespace(s.Namespace)
			api.Default(obj)
			in.Mark(obj)
			live[api.KeyOf(obj)] = obj
		}
		var none stage.Stage
		add(s, api.KindEnvironment, "shared", "")
		add(s, api.KindPackage, "private", "environment: {name: shared}")
		add(s, api.KindFunction, "ours", "secrets: [{name: own-key}, {name: shared-key}, {name: missing}]")
		add(other, api.KindFunction, "theirs", "environment: {name: shared}, envFrom: [{secretRef: {name: shared-key}}]")
		add(none, api.KindHTTPTrigger, "added", "functionref: {name: ours}")
		add(none, api.KindHTTPTrigger, "split", "functionref: {functionweights: {ours: 50, theirs: 50}}")
		for _, name := range []string{"own-key", "shared-key", "unrelated"} {
			add(none, api.KindSecret, name, "")
		}
		var got []string
		for _, key := range removable(s, live) {
			got = append(got, key.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("with preview %v, it deletes %q, want %q", s.Preview, got, c.want)
		}
	}
}
