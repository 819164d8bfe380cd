package cmdflags

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// RequestFlags say what request a function is called with.
type RequestFlags struct {
	method, subpath, body, bodyFile string
	headers, query                  []string
}

// Add adds the flags to a command.
func (o *RequestFlags) Add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.method, "method", "X", http.MethodGet, "The request's method")
	flags.StringArrayVarP(&o.headers, "header", "H", nil, "A header, as `'Name: value'`; repeat for more")
	flags.StringVarP(&o.body, "body", "b", "", "The request's body")
	flags.StringVar(&o.bodyFile, "body-file", "", "A `file` with the request's body, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("body", "body-file")
	flags.StringArrayVarP(&o.query, "query", "q", nil, "A query parameter, as `KEY=VALUE`; repeat for more")
	flags.StringVar(&o.subpath, "subpath", "", "The `path` that the function sees")
}

// Names lists the flags that Add adds.
func (*RequestFlags) Names() []string {
	return []string{"method", "header", "body", "body-file", "query", "subpath"}
}

// Request makes the request, whose body may come from standard input.
func (o *RequestFlags) Request(stdin io.Reader) (request api.Call, err error) {
	request = api.Call{Method: strings.ToUpper(o.method), Body: strings.NewReader(o.body)}
	if request.Header, err = Headers(o.headers); err != nil {
		return request, err
	}
	if request.Header.Get("Host") != "" {
		return request, cmdutil.Usagef("the Host header cannot be set here; call the function's route with curl")
	}
	if request.Path, err = requestPath(o.subpath, o.query); err != nil {
		return request, cmdutil.Usagef("--subpath: %w", errors.Unwrap(err))
	}
	switch o.bodyFile {
	case "":
	case "-":
		request.Body = io.NopCloser(stdin)
	default:
		// The HTTP client closes it.
		request.Body, err = os.Open(o.bodyFile)
	}
	return request, err
}

// requestPath keeps the escapes and the query that a subpath has, and the order of the parameters.
func requestPath(subpath string, query []string) (string, error) {
	address, err := url.ParseRequestURI("/" + strings.TrimPrefix(subpath, "/"))
	if err != nil {
		return "", err
	}
	parameters := []string{strings.ReplaceAll(address.RawQuery, " ", "%20")}
	for _, pair := range query {
		key, value, _ := strings.Cut(pair, "=")
		parameters = append(parameters, url.QueryEscape(key)+"="+url.QueryEscape(value))
	}
	address.RawQuery = strings.TrimPrefix(strings.Join(parameters, "&"), "&")
	return address.RequestURI(), nil
}
