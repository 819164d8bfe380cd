package document

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ohler55/ojg/jp"
	"github.com/ohler55/ojg/oj"
)

const sample = `{"z":18446744073709551615,"a":{"b":null,"t":"<\u00e9>"},"k\"":1,"limit":5,"items":[` +
	`{"n":1.50,"id":18446744073709551613},{"n":10.0,"id":18446744073709551614},{"n":1e2,"id":3}]}`

func TestRead(t *testing.T) {
	for path, want := range map[string]string{
		"": sample, "$": sample, "$.z": "18446744073709551615", "$.a": `{"b":null,"t":"<\u00e9>"}`, "$.a.b": "null",
		`$['k"']`: "1", "$.items[-1].n": "1e2", "$.items[*].n": "1.50", "$.*": "18446744073709551615",
		"$..id": "18446744073709551613", "$.items[1:].n": "10.0", "$.items[2,0].id": "3",
		"$.items[?(@.n == 10)].id": "18446744073709551614", "$.items[?(@.n > $.limit)].n": "10.0",
		"$.items[?(@.id == 3)]": `{"n":1e2,"id":3}`,
		"$.none":                "", "$.z.deeper": "", "$.items[3]": "", "$.a.t[0]": "", "$.items[?(@.n < 0)]": "",
	} {
		got, found := Read(json.RawMessage(sample), path)
		if found != (want != "") || found && string(got) != want || !found && string(got) != "null" {
			t.Errorf("%s gives %s (found: %t), want %q", path, got, found, want)
		}
	}
}

func TestWrite(t *testing.T) {
	for _, c := range []struct{ doc, path, want string }{
		{`{"b":1.0,"a":2}`, "$", `[7]`},
		{`{"b":1.0,"a":2}`, "$.b", `{"b":[7],"a":2}`},
		{`{"b":99999999999999999999}`, "$.a.c.d", `{"b":99999999999999999999,"a":{"c":{"d":[7]}}}`},
		{`null`, "$.a", `{"a":[7]}`},
		{`[1,{}]`, "$[1]['x y']", `[1,{"x y":[7]}]`},
		{`{"a":[1,2]}`, "$.a[-1]", `{"a":[1,[7]]}`},
		{`[{},{}]`, "$[*].a.b", `[{"a":{"b":[7]}},{"a":{"b":[7]}}]`},
		{`[{"n":1.0},{"n":2.0}]`, "$[?(@.n == 2)].r", `[{"n":1.0},{"n":2.0,"r":[7]}]`},
		{`{"a":1}`, "$.a.b", ""}, {`{"a":null}`, "$.a.b", ""}, {`"text"`, "$.a", ""}, {`[1]`, "$.a", ""},
		{`[1]`, "$[4]", ""}, {`{}`, "$.a[0]", ""}, {`{}`, "$.a[2000000000]", ""},
	} {
		got, err := Write(json.RawMessage(c.doc), c.path, json.RawMessage("[7]"))
		if string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("writing %s in %s gives %s (%v), want %q", c.path, c.doc, got, err, c.want)
		}
	}
}

func TestOf(t *testing.T) {
	deep := strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1)
	for body, want := range map[string]string{
		"": "null", "a <b>": `"a <b>"`, "\uFEFF{ \"a\": 1e400 }\r\n": `{"a":1e400}`, "\"\xff\"": "\"\uFFFD\"",
		deep: `"` + deep + `"`, deep[1 : len(deep)-1]: deep[1 : len(deep)-1],
	} {
		if got := Of([]byte(body)); string(got) != want {
			t.Errorf("%.40q gives %.40s, want %.40s", body, got, want)
		}
	}
}

func randomDocument(r *rand.Rand, depth int) string {
	var parts []string
	switch kind := r.IntN(5); {
	case depth == 0 || kind == 0:
		return []string{"1", "2", "2.5", `"x"`, `"}\\\""`, "null", "true"}[r.IntN(7)]
	case kind < 3:
		for range r.IntN(4) {
			parts = append(parts, randomDocument(r, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	for _, key := range r.Perm(3)[:r.IntN(4)] {
		parts = append(parts, fmt.Sprintf(`"%c":%s`, 'a'+key, randomDocument(r, depth-1)))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// The library, on ordinary values, says what a path matches. Among an object's members it has no order.
func TestPathsAgreeWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	parts := []string{".a", ".b", "['c']", "[0]", "[-1]", "[*]", "[1:]", "[1,0]", "[?(@.a == 1)]", "[?(@ > 1)]"}
	for range 5000 {
		// After a part with several matches, the library descends only into whichever comes first.
		doc, path := json.RawMessage(randomDocument(r, 4)), []string{"$", "$", "$", "$..a"}[r.IntN(4)]
		for range 1 + r.IntN(3) {
			path += parts[r.IntN(len(parts))]
		}
		matches := jp.MustParseString(path).Get(oj.MustParse(doc))
		got, found := Read(doc, path)
		isGot := func(match any) bool { return reflect.DeepEqual(match, oj.MustParse(got)) }
		if !strings.ContainsAny(path, "*?") && !strings.Contains(path, "..") {
			matches = matches[:min(len(matches), 1)]
		}
		if found != (len(matches) > 0) || found && !slices.ContainsFunc(matches, isGot) {
			t.Fatalf("%s in %s gives %s (found: %t), and the library %v", path, doc, got, found, matches)
		}
		written, err := Write(doc, path, json.RawMessage(`"new"`))
		again, _ := Write(doc, path, json.RawMessage(`"new"`))
		sound := json.Valid(written) && strings.Contains(string(written), "new") && slices.Equal(written, again)
		if err == nil && !sound {
			t.Fatalf("writing %s in %s gives %s, and then %s", path, doc, written, again)
		}
	}
}
