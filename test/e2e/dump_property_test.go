package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
)

// life is what a user does to one function: create it, and then change its code.
type life struct {
	// Versions has enough room for the oldest revisions to be dropped.
	Versions      [][]byte
	Stored        bool
	Pin           bool
	Variable      string
	IdleTimeout   *int
	Annotations   map[string]string
	Secret        []byte
	Setting       string
	OtherTriggers bool
}

func lives() *rapid.Generator[[]life] {
	text := rapid.StringMatching(`[^\x00]{0,12}`)
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) life {
		count := rapid.SampledFrom([]int{1, 1, 2, 3, 13}).Draw(t, "count")
		return life{
			Versions:      rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 1, 40), count, count).Draw(t, "versions"),
			Stored:        rapid.Bool().Draw(t, "stored"),
			Pin:           rapid.Bool().Draw(t, "pin"),
			Variable:      text.Draw(t, "variable"),
			IdleTimeout:   rapid.Ptr(rapid.IntRange(0, 2), true).Draw(t, "idle"),
			Annotations:   rapid.MapOfN(rapid.StringMatching(`[a-z]{1,4}`), text, 0, 2).Draw(t, "annotations"),
			Secret:        rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "secret"),
			Setting:       text.Draw(t, "setting"),
			OtherTriggers: rapid.Bool().Draw(t, "triggers"),
		}
	}), 1, 4)
}

func (l life) live(t *testing.T, c *cluster, namespace, name string) {
	archive := func(code []byte) api.Archive {
		// Any bytes, in a comment of code that loads.
		code = fmt.Appendf(nil, "module.exports = () => {} /* %s */", bytes.ReplaceAll(code, []byte("*"), nil))
		if l.Stored {
			return c.stored(t, code)
		}
		return api.LiteralArchive(code)
	}
	objects := routedFunction(namespace, name, archive(l.Versions[0]))
	fn, own := objects[1].(*api.Function), []api.Reference{{Name: name}}
	fn.Annotations, fn.Spec.IdleTimeout, fn.Spec.Secrets, fn.Spec.ConfigMaps = l.Annotations, l.IdleTimeout, own, own
	fn.Spec.Env = []api.EnvVar{{Name: "VALUE", Value: l.Variable}}
	if l.Pin {
		api.FunctionReferenceOf(objects[2]).Revision = 1
	}
	if reference := (api.FunctionReference{Name: name}); l.OtherTriggers {
		objects = append(objects, &api.TimeTrigger{
			Spec: api.TimeTriggerSpec{Cron: "0 3 1 1 *", FunctionReference: reference},
		},
			&api.KubernetesWatchTrigger{Spec: api.KubernetesWatchTriggerSpec{FunctionReference: reference}},
			&api.MessageQueueTrigger{
				Spec: api.MessageQueueTriggerSpec{Topic: "orders", Kind: "keda", FunctionReference: reference},
			})
	}
	settings := []api.Object{
		&corev1.Secret{Data: map[string][]byte{"key": l.Secret}},
		&corev1.ConfigMap{Data: map[string]string{"key": l.Setting}},
	}
	c.createAll(t, placed(namespace, name, slices.Concat(settings, objects)...)...)
	for _, code := range l.Versions[1:] {
		_, err := api.Of[*api.Package](c.client(t)).Modify(t.Context(), namespace, name, func(pkg *api.Package) error {
			pkg.Spec.Deployment = archive(code)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestDumpRestoreDumpChangesNothing(t *testing.T) {
	t.Parallel()
	from, to := embedded.private(t), embedded.private(t)
	for seed := range longOr(200, 12) {
		namespace := fmt.Sprint("seed-", seed)
		from.createAll(t, nodeEnvironment(namespace))
		for i, life := range lives().Example(seed) {
			life.live(t, from, namespace, fmt.Sprint("f", i))
		}
		before := from.dump(t, "--secrets", "-n", namespace)
		if !strings.Contains(dumpedObjects(t, before), `"name":"f0.v`) {
			t.Fatalf("seed %d: the dump has no revision", seed)
		}
		to.restore(t, before)
		to.wantNothingToRestore(t, before)
		from.wantNothingToRestore(t, before)
		if after := to.dump(t, "--secrets", "-n", namespace); withoutHistory(t, before) != withoutHistory(t, after) {
			t.Fatalf("seed %d: %s", seed, cmp.Diff(dumpedObjects(t, before), dumpedObjects(t, after)))
		}
	}
}
