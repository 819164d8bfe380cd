package e2e

import (
	"fmt"
	"net/http"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"fission.local/fission/pkg/server/api"
)

// changeFunctionInPlace updates a function's spec, and fails if that replaces its one instance.
func (c *cluster) changeFunctionInPlace(t *testing.T, name string, change func(*api.FunctionSpec)) {
	t.Helper()
	before, functions := c.instances(t, name), api.Of[*api.Function](c.client(t))
	fn, err := functions.Get(t.Context(), c.namespace, name)
	if err != nil {
		t.Fatal(err)
	}
	fn.ResourceVersion = ""
	change(&fn.Spec)
	succeeds[*api.Function](t)(functions.Update(t.Context(), fn))
	if after := c.instances(t, name); len(after) != 1 || after[0].Instance != before[0].Instance {
		t.Errorf("the instances were %+v, and are %+v", before, after)
	}
}

func TestAFunctionBecomesAToolAndAStreamWithoutANewInstance(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "greet", "--env", "node", "--code", writeFile(t, "greet.js", `
			module.exports = ({ request, response }) => {
				if (request.path === '/stream') response.write('begun');
				else response.end('hello ' + request.body.name);
			};`))
		c.wantAnswer(t, "greet", "hello undefined")
		c.changeFunctionInPlace(t, "greet", func(spec *api.FunctionSpec) {
			spec.Tool = &api.Tool{Description: "Greets", Public: true}
			spec.Streaming = &api.Streaming{MaxDurationSeconds: 1}
		})

		transport := &sdk.StreamableClientTransport{Endpoint: c.routerURL + "/mcp"}
		client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
		session, err := client.Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		call := &sdk.CallToolParams{Name: c.namespace + "-greet", Arguments: map[string]string{"name": "Zoë"}}
		result, err := session.CallTool(t.Context(), call)
		if err != nil {
			t.Fatal(err)
		}
		wantParts(t, result.Content[0].(*sdk.TextContent).Text, "hello Zoë")

		c.run(t, "secret", "create", "keys", "--from-literal", "ann=a-key")
		c.run(t, "route", "create", "greet", "--function", "greet", "--url", "/"+c.namespace, "--api-keys", "keys")
		_, err = session.CallTool(t.Context(), call)
		wantParts(t, fmt.Sprint(err), "Unauthorized")
		c.run(t, "route", "delete", "greet")
		c.run(t, "fn", "update", "greet", "--public")

		response, err := http.Get(c.functionURL("greet") + "/stream")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		c.awaitOutput(t, "fn logs greet", "ended at its limit of 1s (--streamingmaxduration)")
	})
}
