package binary

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/pkg/server/api"
)

func TestPrograms(t *testing.T) {
	t.Setenv("HTTP_TIMEOUT", "ours")
	for program, want := range map[string]string{
		`echo "$HTTP_TIMEOUT $HTTP_X_FISSION_PARAMS_ID."`: "ours .\n",
		"\uFEFF#!/bin/sh -e\r\nfalse\r\necho reached\r\n": "fn exited with code 1",
		"kill -9 $$":          "fn was killed by SIGKILL",
		"yes":                 "larger than the limit of 1000 bytes",
		"\x7fELF for a VAX":   "compiled for another system",
		"\xff\xfee\x00c\x00h": "UTF-16",
	} {
		path := filepath.Join(t.TempDir(), "fn")
		if err := os.WriteFile(path, []byte(program), 0o600); err != nil {
			t.Fatal(err)
		}
		var got string
		if handler, err := load(gohost.Load{Path: path, BodyBytes: 1000}); err != nil {
			got = err.Error()
		} else {
			request, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
			request.Header = http.Header{"Timeout": {"theirs"}, "X_fission_params_id": {"forged"}}
			handler.ServeHTTP(answer, request)
			got, _ = url.QueryUnescape(answer.Header().Get(api.ErrorHeader))
			got += answer.Body.String()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", program, got, want)
		}
	}
}
