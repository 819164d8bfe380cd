package api

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func decoded[T Object](t *testing.T, obj T, text string) T {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	Default(obj)
	return obj
}

func TestStreamingToolsImagesAndRouteConfigsAreValidated(t *testing.T) {
	function := func(more string) Object {
		return decoded(t, &Function{}, `{metadata: {name: `+strings.Repeat("f", 60)+`},
			spec: {environment: {name: e}, package: {packageref: {name: p}}, `+more+`}}`)
	}
	pkg := func(more string) Object {
		return decoded(t, &Package{}, `{metadata: {name: p}, spec: {environment: {name: e}, `+more+`}}`)
	}
	route := func(config string) Object {
		return decoded(t, &HTTPTrigger{}, `{metadata: {name: r},
			spec: {functionref: {name: f}, relativeurl: /r, routeConfig: `+config+`}}`)
	}
	digest := "sha256:" + strings.Repeat("a", 64)
	for _, test := range []struct {
		obj     Object
		refused string
	}{
		{function(`streaming: {}`), ""},
		{function(`streaming: {protocol: grpc}`), "streaming.protocol"},
		{function(`streaming: {idleTimeoutSeconds: -1}`), "streaming.idleTimeoutSeconds"},
		{function(`tool: {description: d, toolName: A_b-1, inputSchema: {required: [a]}}`), ""},
		{function(`tool: {toolName: a}`), "tool.description"},
		{function(`tool: {description: d}`), "longer than 64"},
		{function(`tool: {description: d, toolName: a.b}`), "tool.toolName"},
		{function(`tool: {description: d, toolName: a, inputSchema: {type: array}}`), "tool.inputSchema"},
		{function(`tool: {description: d, toolName: a, inputSchema: [1]}`), "tool.inputSchema"},
		{pkg(`deployment: {type: oci, oci: {image: "example.com/a/b:v1", subPath: /app, digest: "` + digest + `"}}`), ""},
		{pkg(`deployment: {oci: {image: "Not An Image"}}`), "oci.image"},
		{pkg(`deployment: {oci: {image: hello, digest: abc}}`), "oci.digest"},
		{pkg(`deployment: {oci: {image: hello, subPath: ../up}}`), "oci.subPath"},
		{pkg(`deployment: {oci: {image: hello}, url: "https://example.com/a"}`), "in place of"},
		{pkg(`source: {oci: {image: hello}}`), "source.oci"},
		{route(`{hostnames: ["*.example.com"], tls: cert}`), ""},
		{route(`{gateway: {parentRefs: [{name: g, namespace: edge, sectionName: https, port: 443}]}}`), ""},
		{route(`{provider: gateway}`), "--gateway"},
		{route(`{provider: ingress, gateway: {parentRefs: [{name: g}]}}`), "needs the provider"},
		{route(`{tls: cert, gateway: {parentRefs: [{name: g}]}}`), "routeConfig.tls"},
		{route(`{hostnames: [10.0.0.1]}`), "hostnames[0]"},
	} {
		err := Validate(test.obj)
		if (err == nil) != (test.refused == "") || err != nil && !strings.Contains(err.Error(), test.refused) {
			t.Errorf("got %v, want %q, for %+v", err, test.refused, test.obj)
		}
	}
}

func TestPackagesAndRevisionsLinkToTheirPullSecrets(t *testing.T) {
	const code = `{deployment: {oci: {image: hello, imagePullSecrets: [{name: login}]}}}`
	for _, obj := range []Object{
		decoded(t, &Package{}, `{metadata: {namespace: team}, spec: `+code+`}`),
		decoded(t, &FunctionRevision{}, `{metadata: {namespace: team}, spec: {package: `+code+`}}`),
	} {
		links := Links(obj)
		if len(links) != 1 || links[0].Kind != KindSecret || links[0].Reference != (Reference{"team", "login"}) {
			t.Errorf("%T links to %+v", obj, links)
		}
	}
}
