package agent

import (
	"encoding/base64"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestALambdaHandlerGetsTheClaimsOfAVerifiedToken(t *testing.T) {
	token := "Bearer a." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"ann","exp":7,"scope":"a b"}`)) + ".c"
	for runtime, code := range map[api.Builtin][2]string{
		api.Node: {"a.js", "exports.handler = async (event) => " +
			"({ statusCode: 200, body: JSON.stringify(event.requestContext.authorizer ?? null) })"},
		api.Python: {"a.py", "import json\ndef handler(event, context):\n" +
			"    found = event['requestContext'].get('authorizer')\n" +
			"    return {'statusCode': 200, 'body': json.dumps(found, separators=',:')}\n"},
	} {
		r := newRig(t, runtime)
		for kind, want := range map[api.FunctionKind]string{
			api.Lambda:   `{"jwt":{"claims":{"sub":"ann","exp":"7","scope":"a b"},"scopes":["a","b"]}}`,
			api.LambdaV1: `{"claims":{"sub":"ann","exp":"7","scope":"a b"}}`,
		} {
			handler := r.mustLoad(t, file(code[0], code[1]), ofKind(kind))
			handler.call(t, "GET /", nil, "Authorization", token, "X-Fission-Token-Verified", "true").want(t, 200, want)
			handler.call(t, "GET /", nil, "Authorization", token).want(t, 200, "null")
		}
	}
}
