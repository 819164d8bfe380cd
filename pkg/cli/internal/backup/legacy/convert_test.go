package legacy_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// shown is the entries as JSON, one to a line, without quotes.
func shown(s *snapshot.Snapshot) string {
	var text strings.Builder
	for _, entry := range s.Entries {
		_ = json.NewEncoder(&text).Encode(entry)
	}
	return strings.NewReplacer(`\"`, "", `"`, "").Replace(text.String())
}

// expect looks for each of wants, or for its absence if it starts with "!".
func expect(t *testing.T, dump string, wants ...string) {
	t.Helper()
	got := shown(mustRead(t, dump))
	for _, want := range wants {
		if text, absent := strings.CutPrefix(want, "!"); strings.Contains(got, text) == absent {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestTheSamplesBecomeValidObjects(t *testing.T) {
	for i, text := range samples(t) {
		s := mustRead(t, text)
		for _, entry := range s.Entries {
			if entry.Object == nil || api.Validate(entry.Object) != nil {
				t.Errorf("%+v", entry)
			}
		}
		if got := s.Count(api.KindPackage); got != 3+i {
			t.Errorf("%d packages", got)
		}
	}
	expect(t, samples(t)[0], "the kind Httptrigger is now HTTPTrigger", "ExecutorType:poolmgr", "version:1,",
		"version:2,", "buildstatus:succeeded",
		"!buildcmd", "!resourceversion", "!uid", "!selfLink", "!requestsPerPod", "!no equivalent", "cron:0 0 7 * * *,")
	expect(t, samples(t)[1], "name:hello-world-1,", "renamed from 2FA.check", "name:ping,revision:1",
		"labelselector:{app:web}", "relativeurl:/Hello_World")
}

func TestBuildStates(t *testing.T) {
	const source, deployment = `"source":{"literal":"aGk="}`, `"deployment":{"literal":"aGk="}`
	for _, c := range []struct{ spec, was, want string }{
		{deployment, "", "none"},
		{deployment, "running", "none"},
		{deployment + `,"source":{"type":"","literal":"","url":""}`, "pending", "none"},
		{source, "", "pending"},
		{source, "running", "pending"},
		{source, "succeeded", "pending"},
		{source, "failed", "failed,buildlog:the log"},
		{source + "," + deployment, "", "none"},
		{source + "," + deployment, "succeeded", "succeeded,buildlog:the log"},
		{source + "," + deployment, "running", "pending"},
	} {
		expect(t, fmt.Sprintf(`{"packages":[{"spec":{%s},"status":{"buildstatus":%q,"buildlog":"the log"}}]}`, c.spec,
			c.was), "buildstatus:"+c.want)
	}
}

func TestFiveCronFieldsKeepTheirMeaning(t *testing.T) {
	for _, c := range []struct {
		release string
		old     bool
		want    string
	}{
		{"", true, "cron:0 30 * * * *,"},
		{"0.3.0", false, "cron:0 30 * * * *,"},
		{"v1.17.0", false, "cron:0 30 * * * *,"},
		{"v1.18.0-rc1", false, "cron:0 30 * * *,"},
		{"", false, "is read from the minute"},
	} {
		d := legacy.NewDocument()
		d.Release, d.Old, d.Objects[api.KindTimeTrigger] = c.release, c.old, []json.RawMessage{
			[]byte(`{"spec":{"cron":"0 30 * * *"}}`),
		}
		if s, _ := legacy.Convert(d, nil); !strings.Contains(shown(s), c.want) {
			t.Errorf("%+v: %s", c, shown(s))
		}
	}
	expect(t, `{"timetriggers":[{"cron":"0 30 * * *"},{"cron":"@every 1h"}],"namechanges":{}}`, "cron:0 30 * * * *,",
		"cron:@every 1h,")
}

func TestOneBadObjectStopsNoOther(t *testing.T) {
	expect(t, `{"packages":null,"functions":[7,
		{"metadata":{"name":"preview"},"spec":{"environmentName":"node","deployment":{"literal":"aGk="}}},
		{"metadata":{"name":"good","namespace":"shop"},"spec":{"environment":{"namespace":"","name":"node"}}}],
		"environments":[{"spec":{"runtime":{"loadendpointport":9000}}}]}`,
		"leftOut:it cannot be read", "name:preview,leftOut:it has the shape of the preview",
		"environment:{namespace:shop,name:node}",
		"no equivalent: spec.runtime.loadendpointport")
	expect(t, `{"functions":[{"metadata":{"name":"bad"},"code":"?"},{"metadata":{"name":"empty"}},`+
		`{"metadata":{"name":"good"},"code":"aGk="}],"namechanges":{}}`,
		"name:bad,leftOut:it cannot be read", "name:empty,leftOut:it has no code", "name:good,object")
}

func TestLargeCodeIsStored(t *testing.T) {
	code := []byte(strings.Repeat("x", api.MaxLiteralSize+1))
	s := mustRead(t, fmt.Sprintf(`{"functions":[{"metadata":{"name":"f"},"code":%q}],"namechanges":{}}`,
		base64.StdEncoding.EncodeToString(code)))
	id := api.LiteralArchive(code).SHA256()
	if got, _ := s.Entries[0].Object.(*api.Package).Spec.Deployment.StoredID(); got != id ||
		s.Archives[id].Size != int64(len(code)) {
		t.Errorf("got %q", got)
	}
}

func TestVersionsBecomeRevisions(t *testing.T) {
	version := func(uid, more string) string {
		return fmt.Sprintf(`{"metadata":{"name":"f","uid":%q},"code":%q%s}`, uid,
			base64.StdEncoding.EncodeToString([]byte(uid)), more)
	}
	dump := func(pins string, versions ...string) string {
		var triggers []string
		for _, uid := range strings.Fields(pins) {
			triggers = append(triggers, fmt.Sprintf(`{"metadata":{"name":"to-%s"},"function":{"name":"f","uid":%q}}`, uid, uid))
		}
		return fmt.Sprintf(`{"functions":[%s],"httptriggers":[%s],"namechanges":{}}`, strings.Join(versions, ","),
			strings.Join(triggers, ","))
	}
	a, b, c := version("a", ""), version("b", ""), version("c", "")
	const packageHoldsA, packageHoldsC = "literal:YQ==}},status", "literal:Yw==}},status"
	expect(t, dump("b c", c, a, b, a), packageHoldsA, "a is taken as the newest", "name:f.v3", "!name:f.v4",
		"name:to-b,namespace:default},spec:{functionref:{type:name,name:f,revision:1}")
	expect(t, dump("a c", c, a), packageHoldsC, "c is a guess")
	expect(t, dump("a c", c, version("a", `,"newest":true`)), packageHoldsA, "!guess", "!taken as")
	expect(t, dump("gone", a), "gone is not in the dump", "!revision")
	if one, other := shown(mustRead(t, dump("b", a, b, c))), shown(mustRead(t, dump("b", c, b, a))); one != other {
		t.Errorf("the file's order counts:\n%s\n%s", one, other)
	}
}

func TestSelectors(t *testing.T) {
	expect(t, `{"watches":[{"labelselector":"a==b, c=d"}],"namechanges":{}}`, "labelselector:{a:b,c:d}")
	expect(t, `{"watches":[{"labelselector":"a!=b","fieldselector":"x=y"}],"namechanges":{}}`,
		"dropped the label selector", "dropped the field selector")
}

func functionsNamed(names []string, changes map[string]string) string {
	var functions []any
	for _, name := range names {
		functions = append(functions, map[string]any{
			"metadata": legacy.Metadata{Name: name}, "environment": legacy.Metadata{Name: "e"}, "code": []byte(name),
		})
	}
	text, _ := json.Marshal(map[string]any{"functions": functions, "namechanges": changes})
	return string(text)
}

// newNames maps each function's code, which functionsNamed makes its old name, to its new name.
func newNames(s *snapshot.Snapshot) map[string]string {
	names, objects := map[string]string{}, s.Objects()
	for _, obj := range objects {
		if fn, ok := obj.(*api.Function); ok {
			pkg := objects[fn.Spec.Package.PackageRef.Key(api.KindPackage)].(*api.Package)
			names[string(pkg.Spec.Deployment.Literal)] = fn.Name
		}
	}
	return names
}

func TestRenames(t *testing.T) {
	long := strings.Repeat("a", 70)
	for _, c := range []struct {
		names   string
		changes map[string]string
		want    string
	}{
		{"Hello_World hello.world 2FA.check 7up " + long, nil, "hello-world hello-world-1 fa-check 7up " + long[:59]},
		{"Hello_World hello-world", map[string]string{"Hello_World": "hello-world", "hello-world": "hello-world"},
			"hello-world-1 hello-world"},
		{"1_2", map[string]string{"1_2": ""}, "name-"},
		{"ping Pong", map[string]string{"ping": "chosen", "Pong": "Also Chosen"}, "chosen also-chosen"},
	} {
		got := newNames(mustRead(t, functionsNamed(strings.Fields(c.names), c.changes)))
		for i, want := range strings.Fields(c.want) {
			if old := strings.Fields(c.names)[i]; got[old] != want && (want != "name-" || !strings.HasPrefix(got[old], want)) {
				t.Errorf("%s became %q, want %q", old, got[old], want)
			}
		}
	}
}

func TestAnyNamesBecomeValidAndDistinct(t *testing.T) {
	name := rapid.StringMatching(`([aA1._é-]{1,4}|a{58,64}[1A-]{0,2})`)
	rapid.Check(t, func(r *rapid.T) {
		names := rapid.SliceOfDistinct(name, rapid.ID).Draw(r, "names")
		s := mustRead(t, functionsNamed(names, rapid.MapOf(name, name).Draw(r, "changes")))
		if len(newNames(s)) != len(names) {
			r.Fatalf("%q became %q", names, newNames(s))
		}
		for _, entry := range s.Entries {
			if err := api.Validate(entry.Object); err != nil {
				r.Fatal(err)
			}
		}
	})
}
