package agent

import (
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

// wantTextDecoded needs a function that answers with the text that it got.
func wantTextDecoded(t *testing.T, function *loaded) {
	t.Helper()
	for _, c := range []struct{ charset, body, want string }{
		{"iso-8859-1", "Zo\xeb", "Zoë"},
		{`"ISO-8859-1"`, "\xc3\xa9", "Ã©"},
		{"windows-1252", "\x93\x80\x94", "“€”"},
		{"utf-16", "\xfe\xff\x00Z\x00\xeb", "Zë"},
		{"utf-16le", "Z\x00o\x00", "Zo"},
		{"shift_jis", "\x93\xfa", "日"},
		{"utf-8", "Zoë", "Zoë"},
	} {
		function.call(t, "POST /", strings.NewReader(c.body), "Content-Type", "text/plain; charset="+c.charset).
			want(t, 200, c.want)
	}
	function.call(t, "POST /", strings.NewReader("a"), "Content-Type", "text/plain; charset=klingon").
		want(t, 415, `The charset "klingon" is not supported. Send UTF-8.`)
}

func TestNodeDecodesTextAsItIsDeclared(t *testing.T) {
	r := newRig(t, api.Node)
	echo := r.mustLoad(t, file("a.js", `module.exports = ({ request }) => ({
		body: request.body, headers: { 'Content-Type': request.get('Content-Type') } })`))
	wantTextDecoded(t, echo)
	echo.call(t, "POST /", strings.NewReader("\xeb"), "Content-Type", "text/plain; charset=iso-8859-1").
		want(t, 200, "ë").wantHeader(t, "Content-Type", "text/plain; charset=utf-8")
	const form = "application/x-www-form-urlencoded; charset="
	echo.call(t, "POST /", strings.NewReader("n%E9=Zo%EB+%2B\xe9"), "Content-Type", form+"iso-8859-1").
		want(t, 200, `{"né":"Zoë +é"}`)
	echo.call(t, "POST /", strings.NewReader("a=b"), "Content-Type", form+"klingon").
		want(t, 415, `The charset "klingon" is not supported. Send UTF-8.`)
	wantTextDecoded(t, r.mustLoad(t, file("a.js", "exports.handler = async (event) => event.body"), ofKind(api.Lambda)))
}

func TestAPythonLambdaHandlerGetsTextAsItIsDeclared(t *testing.T) {
	code := file("a.py", "def handler(event, context): return event['body']")
	wantTextDecoded(t, newRig(t, api.Python).mustLoad(t, code))
}
