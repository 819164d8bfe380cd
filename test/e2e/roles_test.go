package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

// privateValue is in each place where a namespace of furnish can keep a secret.
const privateValue = "swordfish-for-few"

// furnished is a namespace with something of every sort, all named "hello".
type furnished struct {
	namespace, archive, call, request string
	objects                           map[api.Kind]api.Object
}

// objectOf reads YAML with the fields that follow an object's kind.
func objectOf(t *testing.T, kind api.Kind, namespace, name, text string) api.Object {
	t.Helper()
	obj := kind.New()
	must(t, yaml.UnmarshalStrict([]byte(text), obj))
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func furnish(t *testing.T, c *cluster, namespace string) *furnished {
	ctx, client := t.Context(), c.client(t)
	code := fmt.Sprintf("module.exports = async () => { console.log('in %s'); return {body: 'hi'} }", namespace)
	stored, err := client.UploadArchive(ctx, strings.NewReader(code), "")
	must(t, err)
	f := &furnished{namespace: namespace, archive: stored.ID, objects: map[api.Kind]api.Object{}}
	const (
		paused   = `metadata: {annotations: {fission.io/paused: "true"}}`
		target   = `functionref: {name: hello}`
		variable = `env: [{name: KEY, value: ` + privateValue + `}]`
	)
	var writes []api.Write
	for kind, text := range map[api.Kind]string{
		api.KindSecret:      `stringData: {key: ` + privateValue + `}`,
		api.KindConfigMap:   `data: {colour: green}`,
		api.KindEnvironment: `spec: {runtime: {builtin: node, container: {name: "", ` + variable + `}}}`,
		api.KindPackage: `spec: {environment: {name: hello}, deployment: {filename: hello.js, url: "fission://archives/` +
			stored.ID + `"}}`,
		api.KindFunction: `spec: {environment: {name: hello}, package: {packageref: {name: hello}}, ` + variable +
			`, secrets: [{name: hello}]}`,
		api.KindWorkflow:               `spec: {startAt: a, states: {a: {type: Task, function: {name: hello}, end: true}}}`,
		api.KindHTTPTrigger:            `spec: {host: ` + namespace + `.example, relativeurl: /hello, ` + target + `}`,
		api.KindTimeTrigger:            paused + "\n" + `spec: {cron: "@daily", ` + target + `}`,
		api.KindKubernetesWatchTrigger: `spec: {type: job, ` + target + `}`,
		api.KindMessageQueueTrigger:    paused + "\n" + `spec: {topic: hello, errorTopic: failed, ` + target + `}`,
		api.KindCanaryConfig: `spec: {trigger: absent, oldfunction: hello, newfunction: next, duration: 1h, ` +
			`weightincrement: 10}`,
	} {
		writes = append(writes, api.Write{Action: api.Create, Object: objectOf(t, kind, namespace, "hello", text)})
	}
	_, err = client.Apply(ctx, writes)
	must(t, err)
	must(t, client.Publish(ctx, api.TopicRef{Namespace: namespace, Name: "hello"}, nil, strings.NewReader("news")))
	f.request = f.invoke(t, client, nil).Get(api.RequestIDHeader)
	f.call = f.invoke(t, client, http.Header{
		api.InvokeModeHeader: {"async"}, api.DelayHeader: {"1h"}, "Authorization": {privateValue},
	}).Get(api.CallIDHeader)
	_, err = client.StartRun(ctx, api.NewRun(namespace, "hello", "hello", nil))
	must(t, err)
	for _, kind := range api.Kinds() {
		objects, err := client.Objects(kind).List(ctx, namespace)
		must(t, err)
		f.objects[kind] = objects[0]
		objects[0].SetResourceVersion("")
	}
	eventually(t, func() error {
		found, err := client.Inspect(ctx, f.request)
		if err == nil && (found.Request == nil || len(found.Logs) == 0) {
			err = fmt.Errorf("the call's record or log has yet to arrive: %+v", found)
		}
		return err
	})
	return f
}

func (f *furnished) invoke(t *testing.T, client *api.Client, header http.Header) http.Header {
	answer, err := client.Invoke(t.Context(), f.namespace, api.Target{Function: "hello"}, api.Call{Header: header})
	must(t, err)
	defer answer.Body.Close()
	if answer.StatusCode >= 300 {
		t.Fatalf("%s: %s", answer.Status, api.FailureCause(answer))
	}
	return answer.Header
}

func (f *furnished) isIn(text string) bool {
	return strings.Contains(text, f.namespace) || strings.Contains(text, f.archive)
}

// member adds a user, and returns a client with its token.
func (c *cluster) member(t *testing.T, role api.Role, allow ...string) *api.Client {
	c.needsDeployers(t)
	client := c.client(t)
	user := api.User{Name: c.namespace + "-" + string(role), Role: role, Allow: allow}
	added, err := client.AddUser(t.Context(), user, time.Hour)
	must(t, err)
	t.Cleanup(func() { _ = c.client(t).RemoveUser(context.Background(), user.Name) }) // The test may have removed it.
	client.Token = added.Token
	return client
}

// roleCase is a line of testdata/roles.txt.
type roleCase struct {
	pattern, least, inside, outside, path, body string
	kind                                        api.Kind
}

func readRoleCases(t *testing.T) (cases []roleCase) {
	table, err := os.ReadFile("testdata/roles.txt")
	must(t, err)
	for line := range strings.Lines(string(table)) {
		if !strings.Contains(line, "|") {
			continue
		}
		cell := append(regexp.MustCompile(` *\| *`).Split(strings.TrimSpace(line), 6), "", "")
		for _, kind := range api.Kinds() {
			pattern := strings.Replace(cell[0], "$KIND", kind.Path(), 1)
			next := roleCase{pattern, cell[1], cell[2], cell[3], cell[4], cell[5], kind}
			if next.pattern == cell[0] && !strings.Contains(next.pattern, kind.Path()+"/") && kind != api.KindSecret {
				continue // A line without $KIND is there once, for the kind that it names if it does.
			}
			cases = append(slices.DeleteFunc(cases, func(earlier roleCase) bool {
				return earlier.pattern == next.pattern && earlier.path == next.path
			}), next)
		}
	}
	return cases
}

// request is the case's method, path and body for a namespace. Own is one of the user's.
func (rc roleCase) request(role api.Role, in *furnished, own string) (method, path, body string) {
	method, path, hasMethod := strings.Cut(rc.pattern, " ")
	if !hasMethod {
		method, path = http.MethodGet, rc.pattern
	}
	if given := cmp.Or(rc.path, "?namespace=$NS"); given[0] == '?' {
		name := "hello"
		if strings.HasPrefix(path, api.KindFunctionRevision.Path()) {
			name = "hello.v1"
		}
		path = regexp.MustCompile(`{\w+}`).ReplaceAllString(path, name) + given
	} else {
		path = given
	}
	object, _ := json.Marshal(in.objects[rc.kind])
	fill := strings.NewReplacer("$NS", in.namespace, "$OWN", own, "$ROLE", string(role), "$ARCHIVE", in.archive,
		"$CALL", in.call, "$REQUEST", in.request, "$OBJECT", string(object))
	return method, fill.Replace(path), fill.Replace(rc.body)
}

// ask returns an answer. Of a stream that does not end, it reads until enough has come.
func ask(t *testing.T, client *api.Client, method, path, body string, enough func(text string) bool) (string, string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, client.URL+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set(api.TokenHeader, client.Token)
	answer, err := (&http.Client{Transport: client.Transport}).Do(request)
	must(t, err)
	defer answer.Body.Close()
	isEndless := answer.StatusCode == http.StatusOK &&
		(request.URL.Query().Has("watch") || request.URL.Path == "/v2/requests")
	var text bytes.Buffer
	for piece := make([]byte, 1<<16); err == nil && (!isEndless || !enough(text.String())); {
		var n int
		n, err = answer.Body.Read(piece)
		text.Write(piece[:n])
	}
	if err != nil && !errors.Is(err, io.EOF) {
		t.Fatalf("%s %s: %v, after %.500s", method, path, err, &text)
	}
	return strconv.Itoa(answer.StatusCode), text.String()
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.emptyAfterwards(t, "other-"+c.namespace[1:])
		own, other := furnish(t, c, c.namespace), furnish(t, c, "other-"+c.namespace[1:])
		roles := []api.Role{api.Viewer, api.Deployer, api.Admin}
		clients := map[api.Role]*api.Client{
			api.Viewer: c.member(t, api.Viewer, own.namespace), api.Deployer: c.member(t, api.Deployer, own.namespace),
			api.Admin: c.member(t, api.Admin),
		}
		for _, rc := range readRoleCases(t) {
			for rank, role := range roles {
				try := roleTrial{t, rc, role, clients[role], c.client(t), own, other}
				for _, in := range []*furnished{own, other} {
					switch {
					case rank < slices.Index(roles, api.Role(rc.least)):
						try.expect(in, "403")
					case in == own || role == api.Admin || rc.outside == "-":
						try.expect(in, rc.inside)
					case rc.outside != "list":
						try.expect(in, rc.outside)
					case rc.path == "" || strings.Contains(rc.path, "$NS"):
						try.expect(in, "403")
					default:
						try.expect(in, rc.inside) // It names no namespace to refuse, and must show nothing of it.
					}
				}
				if rc.outside == "list" {
					try.listAll()
				}
			}
		}
	})
}

// roleTrial is one case with one role.
type roleTrial struct {
	t *testing.T
	roleCase
	role         api.Role
	client, root *api.Client
	own, other   *furnished
}

func (try roleTrial) expect(in *furnished, want string) {
	method, path, body := try.request(try.role, in, try.own.namespace)
	status, text := ask(try.t, try.client, method, path, body, func(string) bool { return true })
	switch {
	case status != want:
		try.t.Errorf("%s %s as %s: want %s, got %s %.300s", method, path, try.role, want, status, text)
	case status == "403" && !strings.Contains(text, "-"+string(try.role)+`\" is a `+string(try.role)):
		try.t.Errorf("%s %s as %s: the refusal does not say who lacks what: %s", method, path, try.role, text)
	case status < "300":
		try.checkShown(path, text)
	}
}

// listAll leaves the namespace out.
func (try roleTrial) listAll() {
	method, path, _ := try.request(try.role, try.own, try.own.namespace)
	path = strings.Replace(path, "namespace="+try.own.namespace, "", 1)
	status, text := ask(try.t, try.client, method, path, "", func(text string) bool {
		switch {
		case try.own.isIn(text) && try.pattern != "GET /v2/requests":
			return strings.Contains(text, "BOOKMARK") || strings.Contains(text, `"events"`)
		case try.pattern != "GET /v2/requests":
			return false
		case text == "": // The stream shows only the calls after its start, which is a moment after its header.
			for range 10 {
				time.Sleep(100 * time.Millisecond)
				try.other.invoke(try.t, try.root, nil)
				try.own.invoke(try.t, try.root, nil)
			}
		}
		return try.own.isIn(text) && (try.role != api.Admin || try.other.isIn(text))
	})
	seesOther := try.other.isIn(text) || strings.Contains(path, try.own.call)
	if status != "200" || !try.own.isIn(text) || try.role == api.Admin && !seesOther {
		try.t.Errorf("%s %s as %s lacks something: %s %.300s", method, path, try.role, status, text)
	}
	try.checkShown(path, text)
}

func (try roleTrial) checkShown(path, text string) {
	if try.role != api.Admin && try.other.isIn(text) {
		try.t.Errorf("%s shows a %s another namespace: %.500s", path, try.role, text)
	}
	if try.role == api.Viewer && holdsValue(text, privateValue) {
		try.t.Errorf("%s shows a viewer a secret value: %.500s", path, text)
	}
}

// holdsValue also looks into base64.
func holdsValue(text, value string) bool {
	return strings.Contains(text, value) ||
		slices.ContainsFunc(regexp.MustCompile(`[A-Za-z0-9+/]{16,}=*`).FindAllString(text, -1), func(encoded string) bool {
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			return bytes.Contains(decoded, []byte(value))
		})
}
