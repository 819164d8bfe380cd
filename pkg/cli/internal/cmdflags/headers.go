package cmdflags

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"fission.local/fission/pkg/cli/internal/cmdutil"
)

// Headers reads the values of --header. An error never shows a value, which may be secret.
func Headers(lines []string) (http.Header, error) {
	header := http.Header{}
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, cmdutil.Usagef("--header takes a name and a value on one line, as in 'Accept: text/plain'")
		}
		header.Add(name, value)
	}
	return header, nil
}
