package agent

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

func pythonKind(kind api.FunctionKind) option {
	return func(load *workload.Load) { load.Function.Spec.Kind = kind }
}

const wsgiApp = "def app(environ, start_response):\n    start_response('200 OK', [])\n    return [b'ok']\n"

func TestPythonTellsShapesApart(t *testing.T) {
	const factory = "from wsgi import app as made\ndef create_app(config=None):\n    return made\n"
	newRig(t, api.Python).runLoadCases(t, []loadCase{
		{name: "WSGI", code: file("a.py", wsgiApp)},
		{name: "main comes before app", code: file("a.py", "def app(a, b): pass\ndef main(): return 'ok'")},
		{name: "optional arguments", code: file("a.py", "def main(event=None, context=None): return event or 'ok'")},
		{name: "Lambda", code: file("a.py", "def lambda_handler(event, _): return 'ok'")},
		{name: "a usual module", code: zipped(files{"app.py": wsgiApp, "other.py": ""})},
		{name: "a file's name", code: zipped(files{"b.py": wsgiApp, "a.py": ""}), entrypoint: "b.py"},
		{name: "a colon", code: zipped(files{"a.py": "import b", "b.py": wsgiApp}), entrypoint: "a:b.app"},
		{name: "a factory", code: zipped(files{"a.py": factory, "wsgi.py": wsgiApp}), entrypoint: "a:create_app()"},
		{name: "a name with two dots", code: zipped(files{"a.b.py": wsgiApp, "data.txt": ""})},
		{name: "a name in capitals", code: zipped(files{"HELLO.PY": wsgiApp, "data.txt": ""})},
		{name: "Django's folders", entrypoint: "shop.shop.wsgi:app", code: zipped(files{
			"README": "", "shop/shop/__init__.py": "", "shop/shop/wsgi.py": "from shop.a import app", "shop/shop/a.py": wsgiApp,
		})},
		{name: "a package in src is imported once", entrypoint: "src.shop.a:app", code: zipped(files{
			"README": "", "src/shop/__init__.py": "", "src/shop/b.py": wsgiApp,
			"src/shop/a.py": "from .b import app\nimport shop.b\nassert app is shop.b.app",
		})},
		{name: "so is one in a namespace", entrypoint: "acme.shop.a:app", code: zipped(files{
			"README": "", "acme/shop/__init__.py": "", "acme/shop/b.py": wsgiApp,
			"acme/shop/a.py": "from .b import app\nimport acme.shop.b\nassert app is acme.shop.b.app",
		})},

		{name: "two unknown arguments", code: file("a.py", "\ndef main(a, b): pass"), failure: []string{"a.py:2", "--kind"}},
		{name: "a factory without a result", code: file("a.py", "def create_app(): pass"), failure: []string{"NoneType"}},
		{name: "uvicorn is asked for", code: file("a.py", "import sys\nsys.modules['uvicorn'] = None\n"+
			"async def app(scope, receive, send): pass"), failure: []string{"uvicorn", "pip is not at hand"}},
	})
}

func TestAPythonFunctionIsWarnedOfALambdaResult(t *testing.T) {
	r := newRig(t, api.Python)
	code := file("a.py", "def main(event=None, context=None): return {'statusCode': 403}")
	r.mustLoad(t, code).call(t, "GET /", nil).want(t, 200, `{"statusCode":403}`+"\n")
	r.awaitLog(t, "--kind lambda")
	r.mustLoad(t, code, pythonKind(api.Lambda)).call(t, "GET /", nil).want(t, 403, "")
}

func TestAWSGIAppFollowsTheSpecification(t *testing.T) {
	r := newRig(t, api.Python, func(config *Config, _ *api.Environment) { config.Limits.BodyBytes = 1000 })
	app := r.mustLoad(t, file("a.py", `
import sys
from wsgiref.util import request_uri
from wsgiref.validate import validator

@validator
def app(environ, start_response):
    write = start_response("200 OK", [("Content-Type", "text/plain")])
    if environ["PATH_INFO"] == "/count":
        return [b"%d" % sum(map(len, iter(lambda: environ["wsgi.input"].read(999), b"")))]
    if environ["PATH_INFO"] == "/replace":
        try:
            raise ValueError
        except ValueError:
            start_response("503 Busy", [("Content-Type", "text/plain")], sys.exc_info())
        return []
    write(request_uri(environ).encode())
    return [b" ", environ["REMOTE_ADDR"].encode()]
`), pythonKind(api.App))
	large := make([]byte, 100_000)
	app.call(t, "POST /count", bytes.NewReader(large)).want(t, 200, "100000")
	app.call(t, "POST /count", io.MultiReader(bytes.NewReader(large))).want(t, 200, "100000")
	// This body is left unread, and must not be taken for the next request.
	app.call(t, "POST /replace", strings.NewReader("unread")).want(t, 503, "")
	for fullURL, want := range map[string]string{
		"/b?c": "/b?c", "/%C3%A9/b?c": "/%C3%A9/b?c", "//example.com/b?c": "/b?c", "/other": "/b?c",
	} {
		app.call(t, "GET /b?c", nil,
			"X-Fission-Full-Url", fullURL, "X-Forwarded-Proto", "https", "X-Forwarded-For", "10.0.0.1, 10.0.0.2",
		).want(t, 200, "https://function"+want+" 10.0.0.2")
	}
}

func TestAPythonLambdaHandlerGetsAPIGatewaysEvent(t *testing.T) {
	r := newRig(t, api.Python)
	code := file("a.py", `
import json
def handler(event, context):
    assert context.aws_request_id == event["requestContext"]["requestId"] == "id"
    assert 0 < context.get_remaining_time_in_millis() <= 60_000
    return {"statusCode": 200, "body": json.dumps({**event, **event["headers"], **event.pop("requestContext")})}
`)
	for kind, fields := range map[api.FunctionKind]string{
		api.Lambda: `{"version": "2.0", "rawPath": "/a%20b", "rawQueryString": "x=1&x=%C3%A9&y=", "x_own": "v",
			"queryStringParameters": {"x": "1,é", "y": ""}, "cookies": ["a=1", "b=2"], "cookie": null,
			"pathParameters": {"id": "7"}, "body": "/w==", "isBase64Encoded": true, "x-forwarded-proto": "http",
			"http": {"method": "PUT", "path": "/a b", "protocol": "HTTP/1.1", "sourceIp": "10.0.0.2", "userAgent": "u"}}`,
		api.LambdaV1: `{"httpMethod": "PUT", "path": "/a%20b", "queryStringParameters": {"x": "é", "y": ""},
			"multiValueQueryStringParameters": {"x": ["1", "é"], "y": [""]}, "Cookie": "a=1; b=2",
			"pathParameters": {"id": "7"}, "body": "/w==", "identity": {"sourceIp": "10.0.0.2", "userAgent": "u"}}`,
	} {
		answer := r.mustLoad(t, code, pythonKind(kind)).call(t, "PUT /a%20b?x=1&x=%C3%A9&y=", strings.NewReader("\xff"),
			"Cookie", "a=1; b=2", "X_Own", "v", "User-Agent", "u", "X-Forwarded-For", "10.0.0.2",
			"X-Fission-Params-Id", "7", "X-Fission-Request-Id", "id")
		var got, want map[string]any
		if json.Unmarshal([]byte(answer.text), &got) != nil || json.Unmarshal([]byte(fields), &want) != nil {
			t.Fatalf("%s: %s\n%s", kind, answer.text, answer.cause)
		}
		for name, value := range want {
			if !reflect.DeepEqual(got[name], value) {
				t.Errorf("%s: %s is %v, want %v", kind, name, got[name], value)
			}
		}
	}
}

func TestAPythonLambdaResultIsReadOrRefused(t *testing.T) {
	r := newRig(t, api.Python)
	code := file("a.py", "from decimal import Decimal\ndef handler(event, context): return eval(event['body'])")
	v2, v1 := r.mustLoad(t, code), r.mustLoad(t, code, pythonKind(api.LambdaV1))
	returning := func(handler *loaded, result string) answer {
		return handler.call(t, "POST /", strings.NewReader(result))
	}
	returning(v2, `{"statusCode": 403, "body": "é", "cookies": ["a=1", "b=2"], "headers": {"Content-Length": 1}}`).
		want(t, 403, "é").wantHeader(t, "Set-Cookie", "a=1", "b=2")
	returning(v2, `{"statusCode": 200, "body": "/w==", "isBase64Encoded": True, "headers": {"X-A": True}}`).
		want(t, 200, "\xff").wantHeader(t, "X-A", "true")
	returning(v2, `{"a": Decimal(2)}`).want(t, 200, `{"a": 2}`).wantHeader(t, "Content-Type", "application/json")
	returning(v1, `{"statusCode": "201", "headers": {"X-A": "1"}, "multiValueHeaders": {"X-A": ["1", "2"]}}`).
		want(t, 201, "").wantHeader(t, "X-A", "1", "2")
	wantText(t, returning(v1, `"text"`).want(t, 500, "Internal server error").cause, "statusCode")
	for result, cause := range map[string]string{
		`{"statusCode": None}`:                                      `NoneType as its "statusCode"`,
		`{"statusCode": 42}`:                                        "invalid status",
		`{"statusCode": 200, "body": {}}`:                           "json.dumps",
		`{"statusCode": 200, "cookies": "a=1"}`:                     `str as its "cookies"`,
		`{"statusCode": 200, "headers": {"A": ["b"]}}`:              "list as the header A",
		`{"statusCode": 200, "headers": {"A": "b\r\nC: d"}}`:        "line break",
		`{"statusCode": 200, "body": "!", "isBase64Encoded": True}`: "not base64",
		`{1}`: "holds a set",
	} {
		wantText(t, returning(v2, result).want(t, 500, "Internal server error").cause, cause)
	}
}
