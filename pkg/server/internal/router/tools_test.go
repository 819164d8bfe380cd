package router

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"fission.local/fission/internal/testutil/oidctest"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/table"
)

// toolClient is the SDK's client, with a bearer token unless that is "".
type toolClient struct {
	*rig
	token   string
	session *sdk.ClientSession
}

func (c *toolClient) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	request.Header.Set(access.CallerHeader, "forged")
	return c.public.Client().Transport.RoundTrip(request)
}

func (r *rig) dialTools(path, token string) (c *toolClient, err error) {
	c = &toolClient{rig: r, token: token}
	transport := &sdk.StreamableClientTransport{Endpoint: r.public.URL + path, HTTPClient: &http.Client{Transport: c}}
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
	if c.session, err = client.Connect(r.Context(), transport, nil); err == nil {
		r.Cleanup(func() { _ = c.session.Close() })
	}
	return c, err
}

func (r *rig) toolClient(path, token string) *toolClient {
	r.Helper()
	c, err := r.dialTools(path, token)
	if err != nil {
		r.Fatal(err)
	}
	return c
}

func (c *toolClient) names() (names []string) {
	for tool, err := range c.session.Tools(c.Context(), nil) {
		if err != nil {
			c.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return names
}

func (c *toolClient) call(name, arguments string) string {
	result, err := c.session.CallTool(c.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "refused: " + err.Error()
	}
	text, isText := result.Content[0].(*sdk.TextContent)
	if !isText {
		return fmt.Sprintf("%T", result.Content[0])
	}
	return map[bool]string{false: "ok: ", true: "error: "}[result.IsError] + text.Text
}

func (r *rig) toolEntry(name, schema string, handler http.HandlerFunc) *table.Function {
	f := entry(name, r.listen(handler))
	f.Tool = &table.Tool{Name: name, Description: "Does " + name, Schema: json.RawMessage(schema), Public: true}
	return f
}

const anyObject = `{"type":"object"}`

func sayCaller(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Header[access.CallerHeader], r.Header["Authorization"])
}

func TestFunctionsAreListedAndCalledAsTools(t *testing.T) {
	r := newRig(t)
	const needsCity = `"type":"object","required":["city"]}`
	show := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s %s", r.Method, r.URL, r.Header.Get("Content-Type"), body)
	}
	younger := r.toolEntry("another", anyObject, sayCaller)
	younger.Tool.Name, younger.Tool.Created = "weather", 1
	r.publish(entry("plain"), younger, r.toolEntry("weather", "{"+needsCity, show),
		r.toolEntry("old", `{"$schema":"http://json-schema.org/draft-04/schema#",`+needsCity, show),
		r.toolEntry("odd", `{"type":"object","properties":{"a":{"type":"object","x-mcp-header":"no good"}}}`, show),
		r.toolEntry("fails", anyObject, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "no luck", http.StatusInternalServerError)
		}),
		r.toolEntry("picture", anyObject, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "\x89PNG\r\n\x1a\n")
		}),
		r.toolEntry("endless", anyObject, func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		}))
	c := r.toolClient("/mcp", "")
	r.want(c.names(), "[endless fails odd old picture weather]")
	r.want(c.call("weather", `{"city":"Zoë","id":9007199254740993}`),
		`ok: POST / application/json {"city":"Zoë","id":9007199254740993}`)
	r.want(c.call("weather", `{}`), "error: the arguments do not fit the tool's schema")
	r.want(c.call("old", `{"city":1}`), "ok: POST")
	r.want(c.call("odd", `{}`), "ok: POST")
	r.want(c.call("fails", `{}`), "error: 500 Internal Server Error: no luck")
	r.want(c.call("picture", `{}`), "ImageContent")
	r.want(c.call("endless", `{}`), "error: the function's answer is larger than a tool's limit of 4 MiB")
	r.want(c.call("plain", `{}`), "unknown tool")

	r.send(table.Update{Functions: []*table.Function{entry("fails")}, RemovedFunctions: []table.Key{
		{Namespace: "default", Name: "endless"},
	}})
	r.want(r.toolClient("/mcp", "").names(), "[odd old picture weather]")
}

func TestAToolHasTheChecksOfAllItsRoutes(t *testing.T) {
	r := newRig(t)
	limited := protectedRoute("GET /limited", table.Access{Rate: table.Rate{Requests: 2, Per: time.Hour}})
	r.send(table.Update{
		Functions: []*table.Function{r.toolEntry("fn", anyObject, sayCaller), r.toolEntry("open", anyObject, sayCaller)},
		Routes:    []*table.Route{protectedRoute("GET /in", withKeys()), routeTo("fn", "GET /open"), limited},
	})
	r.want(r.toolClient("/mcp", "").names(), "[open]")
	r.want(r.callTool("open"), "200")
	r.want(r.callTool("fn"), "401")
	r.want(r.callTool("open", "Authorization: Bearer guess"), "401")
	ann := r.toolClient("/mcp", "a-key")
	r.want(ann.call("open", `{}`), "ok: [] []")
	r.want(ann.call("fn", `{}`), "ok: [ann] []")
	r.want(ann.call("fn", `{}`), "ok: [ann] []")
	r.want(ann.call("fn", `{}`), "error: 429")

	onlyBob := table.Access{Authenticate: true, Keys: map[string]string{table.Digest("b-key"): "bob"}}
	r.send(table.Update{Routes: []*table.Route{protectedRoute("GET /admin", onlyBob)}})
	r.want(r.callTool("fn", "Authorization: Bearer a-key"), "401")
	r.want(r.toolClient("/mcp", "b-key").call("fn", `{}`), "ok: [bob] []")
}

func TestAToolTakesItsRoutesTokens(t *testing.T) {
	r, provider := newRig(t), oidctest.Start(t)
	checks := table.Access{Authenticate: true, Issuer: provider.Issuer, Audience: provider.Audience}
	r.send(table.Update{
		Functions: []*table.Function{r.toolEntry("fn", anyObject, sayCaller)},
		Routes:    []*table.Route{protectedRoute("GET /in", checks)},
	})
	refused := r.callTool("fn", "Authorization: Bearer a.b.c")
	address := r.public.URL + metadataPath + toolsPath
	r.want(fmt.Sprint(refused.StatusCode, " ", refused.Header.Get("WWW-Authenticate")),
		`401 Bearer resource_metadata="`+address+`"`)
	metadata, err := oauthex.GetProtectedResourceMetadata(t.Context(), address, r.public.URL+toolsPath, r.public.Client())
	if err != nil {
		t.Fatal(err)
	}
	r.want(metadata.AuthorizationServers, "["+provider.Issuer+"]")
	r.want(r.toolClient("/mcp", provider.Login("alice")).call("fn", `{}`), "ok: [alice]")
}

func (r *rig) callTool(name string, headers ...string) answer {
	message := `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "` + name + `"}}`
	return r.do("POST", toolsPath, strings.NewReader(message),
		append(headers, "Content-Type: application/json", "Accept: application/json, text/event-stream")...)
}

func TestAToolIsClosedUntilSomethingSaysWhoMayCallIt(t *testing.T) {
	r := newRig(t)
	unstated, lost := r.toolEntry("fn", anyObject, sayCaller), r.toolEntry("lost", anyObject, sayCaller)
	unstated.Tool.Public, lost.Protected = false, true
	limited := protectedRoute("GET /limited", table.Access{Rate: table.Rate{Requests: 100, Per: time.Second}})
	r.send(table.Update{Functions: []*table.Function{unstated, lost}, Routes: []*table.Route{limited}})
	c := r.toolClient("/mcp", "")
	r.want(c.names(), "[fn]")
	r.want(c.call("fn", `{}`), "error: 403 Forbidden: nothing says who may call this tool")
	r.want(r.callTool("lost"), "401 this function was protected")
}

func TestOnlyPagesOfTheRoutersOwnHostsUseTools(t *testing.T) {
	r := newRig(t)
	r.send(table.Update{
		Functions: []*table.Function{r.toolEntry("fn", anyObject, sayCaller)},
		Routes:    []*table.Route{routeTo("fn", "GET shop.example.com/page")},
	})
	for headers, want := range map[string]string{
		"Host: pay.localhost":                                      "200",
		"Host: behind-a-proxy.example.com":                         "200",
		"Origin: http://localhost:6274":                            "200",
		"Host: shop.example.com|Origin: https://shop.example.com":  "200",
		"Origin: https://other.example":                            "403",
		"Origin: null":                                             "403",
		"Host: rebound.example|Origin: http://rebound.example":     "403",
		"Host: shop.example.com|Origin: https://other.example.com": "403",
	} {
		r.want(fmt.Sprint(headers, " ", r.callTool("fn", strings.Split(headers, "|")...).StatusCode), headers+" "+want)
	}
}

func TestToolsAreBehindTheLogin(t *testing.T) {
	r := newRigWith(t, access.NewLogin(token))
	r.send(table.Update{
		Functions: []*table.Function{r.toolEntry("fn", anyObject, sayCaller), r.toolEntry("open", anyObject, sayCaller)},
		Routes:    []*table.Route{protectedRoute("GET /in", withKeys())},
		Login:     &table.Login{Digest: table.Digest("admin", "secret")},
	})
	for _, path := range []string{toolsPath, ownToolsPath} {
		if _, err := r.dialTools(path, ""); err == nil {
			t.Errorf("%s needs no login", path)
		}
	}
	var login struct{ AccessToken string }
	answer := r.do("POST", access.LoginPath, strings.NewReader(`{"username": "admin", "password": "secret"}`))
	if err := json.Unmarshal([]byte(answer.body), &login); err != nil {
		t.Fatal(answer)
	}
	admin := r.toolClient("/mcp", login.AccessToken)
	r.want(admin.names(), "[open]")
	r.want(admin.call("open", `{}`), "ok: [admin] []")
	r.want(r.toolClient("/mcp", "a-key").names(), "[fn]")
}

func TestARouteAtThePathOfToolsKeepsIt(t *testing.T) {
	r := newRig(t)
	r.send(table.Update{
		Functions: []*table.Function{entry("app", r.listen(describe))}, Routes: []*table.Route{routeTo("app", "GET /mcp")},
	})
	r.want(r.do("POST", "/mcp", nil), "405 this route takes only GET")
	r.send(table.Update{
		Functions: []*table.Function{r.toolEntry("fn", anyObject, sayCaller)},
		Routes:    []*table.Route{routeTo("app", "ANY /*")},
	})
	r.want(r.do("GET", "/mcp", nil), "app sees /.")
	r.want(r.do("POST", "/mcp", nil), "app sees /mcp.")
	r.want(r.toolClient(ownToolsPath, "").names(), "[fn]")
}
