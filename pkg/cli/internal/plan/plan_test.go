package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func environment(name string) *api.Environment {
	return &api.Environment{ObjectMeta: named(name), Spec: api.EnvironmentSpec{Runtime: api.Runtime{Builtin: api.Node}}}
}

// program is a package and a function whose entrypoint exists only in that version of the code.
func program(name, version string) []api.Object {
	node := api.Reference{Name: "node"}
	return []api.Object{
		&api.Package{
			ObjectMeta: named(name), Spec: api.PackageSpec{Environment: node, Deployment: api.LiteralArchive([]byte(version))},
		},
		&api.Function{ObjectMeta: named(name), Spec: api.FunctionSpec{
			Environment: node, Package: api.FunctionPackage{
				PackageRef: api.PackageRef{Reference: api.Reference{Name: name}}, FunctionName: version,
			},
		}},
	}
}

func route(name, url string, reference api.FunctionReference) *api.HTTPTrigger {
	return &api.HTTPTrigger{
		ObjectMeta: named(name), Spec: api.HTTPTriggerSpec{RelativeURL: url, FunctionReference: reference},
	}
}

func directory(uid, namespace string, objects ...api.Object) *specdir.Directory {
	d := &specdir.Directory{Namespace: namespace, Deployment: specdir.Deployment{Name: uid, UID: uid}}
	for _, obj := range objects {
		obj = obj.DeepCopyObject().(api.Object)
		obj.SetNamespace(namespace)
		api.Default(obj)
		d.Documents = append(d.Documents, &specdir.Document{Object: obj, Roaming: true})
	}
	return d
}

func (c *controller) plan(t rapid.TB, d *specdir.Directory, options Options) *Plan {
	t.Helper()
	p, err := Make(context.Background(), c.client(), d, options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (c *controller) apply(t rapid.TB, d *specdir.Directory, options Options) {
	t.Helper()
	if err := c.plan(t, d, options).Apply(context.Background(), nil); err != nil {
		t.Fatal(err)
	}
}

func stepsOf(p *Plan) string {
	var steps []string
	for _, step := range p.Steps {
		steps = append(steps, fmt.Sprint(step.Action, " ", step.Key().Unquoted()))
	}
	return strings.Join(steps, ", ")
}

func drawDirectory(t *rapid.T) *specdir.Directory {
	objects := []api.Object{environment("node")}
	urls := rapid.Permutation([]string{"/a", "/b", "/c", "/d"}).Draw(t, "urls")
	for i, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), rapid.ID).Draw(t,
		"names") {
		objects = append(objects, program(name, rapid.SampledFrom([]string{"v1", "v2"}).Draw(t, "version"))...)
		objects = append(objects, route(name+rapid.SampledFrom([]string{"", "-renamed"}).Draw(t, "suffix"), urls[i],
			api.FunctionReference{Name: name}))
	}
	return directory("ours", "here", objects...)
}

func TestApplyArrivesFromAnyStateInOneChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newController()
		c.apply(t, directory("theirs", "here", program("theirs", "v1")...), Options{})
		theirs := maps.Clone(c.objects)
		c.apply(t, drawDirectory(t), Options{})
		wanted, before := drawDirectory(t), c.changes
		c.apply(t, wanted, Options{Delete: true})
		left := stepsOf(c.plan(t, wanted, Options{Delete: true}))
		if left != "" || c.changes > before+1 || len(c.objects) != len(wanted.Documents)+len(theirs) {
			t.Fatalf("left to do: %q; changes: %d; objects: %v", left, c.changes-before, slices.Collect(maps.Keys(c.objects)))
		}
		for key, obj := range theirs {
			if c.objects[key] != obj {
				t.Fatalf("%s of another deployment was written", key)
			}
		}
	})
}

func TestBuildsAreKeptUnlessTheyFailed(t *testing.T) {
	source := &api.Package{ObjectMeta: named("p"), Spec: api.PackageSpec{
		Environment: api.Reference{Name: "node"}, Source: api.LiteralArchive([]byte("source")),
	}}
	labelled := source.DeepCopy()
	labelled.Labels = map[string]string{"team": "a"}
	for status, want := range map[api.BuildStatus]api.BuildStatus{
		api.BuildRunning: api.BuildRunning, api.BuildSucceeded: api.BuildSucceeded, api.BuildFailed: api.BuildPending,
	} {
		c, d := newController(), directory("ours", "here", source)
		c.apply(t, d, Options{})
		key := api.KeyOf(d.Documents[0].Object)
		live := c.objects[key].(*api.Package)
		live.Spec.Deployment, live.Status.BuildStatus = api.LiteralArchive([]byte("built")), status
		if steps := stepsOf(c.plan(t, d, Options{})); (steps == "") != (status == want) {
			t.Errorf("%s: steps %q", status, steps)
		}
		c.apply(t, directory("ours", "here", labelled), Options{})
		if live = c.objects[key].(*api.Package); live.Status.BuildStatus != want ||
			string(live.Spec.Deployment.Literal) != "built" || live.Labels["team"] != "a" {
			t.Errorf("%s: a new label left %+v", status, live)
		}
	}
}

func TestOthersObjectsAreSafe(t *testing.T) {
	c := newController()
	c.apply(t, directory("ours", "here", append(program("a", "v1"), environment("node"))...), Options{})
	c.apply(t, directory("theirs", "here", program("b", "v1")...), Options{})
	claiming := directory("ours", "here",
		slices.Concat(program("a", "v1"), program("b", "v1"), []api.Object{environment("node")})...)
	if _, err := Make(t.Context(), c.client(), claiming, Options{}); err == nil || !strings.Contains(err.Error(),
		`function here/b exists and belongs to the deployment "theirs"`) {
		t.Errorf("conflict: %v", err)
	}
	for _, everything := range []bool{false, true} {
		p, err := Destroy(t.Context(), c.client(), claiming, everything)
		if err != nil || stepsOf(p) != "delete function here/a, delete package here/a" || len(p.Warnings) != 3 {
			t.Errorf("destroy: %v; steps %q; warnings %v", err, stepsOf(p), p.Warnings)
		}
	}
	if got := stepsOf(c.plan(t, claiming,
		Options{AllowConflicts: true})); got != "update package here/b, update function here/b" {
		t.Errorf("taking over: %s", got)
	}
}

func TestDeleteSparesACopyInAnotherNamespace(t *testing.T) {
	c := newController()
	c.apply(t, directory("ours", "production", environment("node"), environment("old")), Options{})
	c.apply(t, directory("ours", "staging", environment("node"), environment("old")), Options{})
	c.apply(t, directory("ours", "leftover", environment("gone")), Options{})
	got := stepsOf(c.plan(t, directory("ours", "staging", environment("node")), Options{Delete: true}))
	if got != "delete environment leftover/gone, delete environment staging/old" {
		t.Error(got)
	}
}

func TestACanaryKeepsItsProgressUntilItChanges(t *testing.T) {
	split := route("r", "/r", api.FunctionReference{FunctionWeights: map[string]int{"old": 100, "new": 0}})
	canary := &api.CanaryConfig{
		ObjectMeta: named("c"), Spec: api.CanaryConfigSpec{Trigger: "r", OldFunction: "old", NewFunction: "new"},
	}
	c, d := newController(), directory("ours", "here", split, canary)
	c.apply(t, d, Options{})
	c.objects[api.KeyOf(
		d.Documents[0].Object)].(*api.HTTPTrigger).Spec.FunctionReference.FunctionWeights = map[string]int{
		"old": 0, "new": 100,
	}
	c.objects[api.KeyOf(d.Documents[1].Object)].(*api.CanaryConfig).SetOutcome(api.CanarySucceeded)
	if got := stepsOf(c.plan(t, d, Options{})); got != "" {
		t.Error(got)
	}
	canary.Spec.WeightIncrement = 50
	if got := stepsOf(c.plan(t, directory("ours", "here", split, canary),
		Options{})); got != "update route here/r, update canary config here/c" {
		t.Error(got)
	}
}
