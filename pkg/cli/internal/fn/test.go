package fn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/call"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/server/api"
)

type testOptions struct {
	*command.Factory
	name, method, subpath, body, bodyFile string
	headers, query                        []string
	timeout, delay                        time.Duration
	async                                 bool
}

func test(f *command.Factory) *cobra.Command {
	o := &testOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "test NAME",
		Aliases: []string{"call"},
		Short:   "Call a function and print its answer",
		Long: `Call a function, or a revision such as hello@3, with no need of a route. Standard output gets the
body and nothing else. From status 400 up it gets nothing, and the cause goes to standard error.`,
		Example: "fission fn test hello\nfission fn test hello --method POST -H 'Content-Type: text/plain' -b world",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	f.Existing(cmd, api.KindFunction, &o.name)
	flags := cmd.Flags()
	flags.StringVarP(&o.method, "method", "X", http.MethodGet, "The request's method")
	flags.StringArrayVarP(&o.headers, "header", "H", nil, "A header, as `'Name: value'`; repeat for more")
	flags.StringVarP(&o.body, "body", "b", "", "The request's body")
	flags.StringVar(&o.bodyFile, "body-file", "", "A `file` with the request's body, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("body", "body-file")
	flags.StringArrayVarP(&o.query, "query", "q", nil, "A query parameter, as `KEY=VALUE`; repeat for more")
	flags.StringVar(&o.subpath, "subpath", "", "The `path` that the function sees")
	flags.DurationVarP(&o.timeout, "timeout", "t", 0, "Give up sooner than the function's own timeout")
	flags.BoolVar(&o.async, "async", false, "Store the call, print its id and state, and let it run in the background")
	flags.DurationVar(&o.delay, "delay", 0, "With --async: wait this long before the first attempt")
	addLogStoreFlag(cmd)
	return cmd
}

func (o *testOptions) run(ctx context.Context) error {
	target, err := api.ParseTarget(o.name)
	if err != nil {
		return command.Usagef("%w", err)
	}
	request, err := o.request()
	if err != nil {
		return err
	}
	// Connecting does not count towards the timeout.
	if _, err := o.Client(ctx); err != nil {
		return err
	}
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	if err = call.Print(ctx, o.Session, target, request); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("function %q did not answer within --timeout %s", o.name, o.timeout)
	}
	return err
}

func (o *testOptions) request() (request api.Call, err error) {
	request = api.Call{Method: strings.ToUpper(o.method), Body: strings.NewReader(o.body)}
	if request.Header, err = command.Headers(o.headers); err != nil {
		return request, err
	}
	if request.Header.Get("Host") != "" {
		return request, command.Usagef("the Host header cannot be set here; call the function's route with curl")
	}
	if o.async {
		request.Header.Set(api.InvokeModeHeader, string(api.InvokeAsync))
	}
	if o.delay != 0 && (!o.async || o.delay < 0 || o.delay > api.MaxCallWait) {
		return request, command.Usagef("--delay needs --async, and may be up to 168h")
	} else if o.delay != 0 {
		request.Header.Set(api.DelayHeader, o.delay.String())
	}
	if request.Path, err = requestPath(o.subpath, o.query); err != nil {
		return request, command.Usagef("--subpath: %w", errors.Unwrap(err))
	}
	switch o.bodyFile {
	case "":
	case "-":
		request.Body = io.NopCloser(o.IO.In)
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
