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

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/server/api"
)

type testOptions struct {
	*command.Factory
	name, method, subpath, body, bodyFile string
	headers, query                        []string
	timeout                               time.Duration
}

func test(f *command.Factory) *cobra.Command {
	o := &testOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "test NAME",
		Aliases: []string{"call"},
		Short:   "Call a function and print its answer",
		Long: `Call a function, or a revision that a trigger pins, with no need of a route. Standard output gets the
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
	addLogStoreFlag(cmd)
	return cmd
}

// Call is "fn test" with no flags.
func Call(ctx context.Context, f *command.Factory, name string) error {
	return (&testOptions{Factory: f, name: name}).run(ctx)
}

func (o *testOptions) run(ctx context.Context) error {
	target, err := api.ParseTarget(o.name)
	if err != nil {
		return command.Usagef("%w", err)
	}
	call, err := o.call()
	if err != nil {
		return err
	}
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	if err = o.exchange(ctx, client, target, call); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("function %q did not answer within --timeout %s", o.name, o.timeout)
	}
	return err
}

func (o *testOptions) exchange(ctx context.Context, client *api.Client, target api.Target, call api.Call) error {
	began := o.Now()
	stop := o.IO.Busy("Waiting for " + o.name)
	response, err := client.Invoke(ctx, o.Namespace(), target, call)
	stop()
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return o.explain(ctx, client, target, response, began)
	}
	if location := response.Header.Get("Location"); location != "" {
		o.IO.Notef("%s, Location: %s", response.Status, location)
	}
	if err := o.IO.Copy(response.Body); err != nil {
		return fmt.Errorf("the answer broke off: %w\nSee why with: fission fn logs %s", err, target.Function)
	}
	return nil
}

func (o *testOptions) call() (call api.Call, err error) {
	call = api.Call{Method: strings.ToUpper(o.method), Body: strings.NewReader(o.body)}
	if call.Header, err = command.Headers(o.headers); err != nil {
		return call, err
	}
	if call.Header.Get("Host") != "" {
		return call, command.Usagef("the Host header cannot be set here; call the function's route with curl")
	}
	if call.Path, err = requestPath(o.subpath, o.query); err != nil {
		return call, command.Usagef("--subpath: %w", errors.Unwrap(err))
	}
	switch o.bodyFile {
	case "":
	case "-":
		call.Body = io.NopCloser(o.IO.In)
	default:
		// The HTTP client closes it.
		call.Body, err = os.Open(o.bodyFile)
	}
	return call, err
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

// explain turns a failed call into its status, its cause, and what the function printed meanwhile.
func (o *testOptions) explain(ctx context.Context, client *api.Client, target api.Target, response *http.Response, began time.Time) error {
	cause := api.FailureCause(response)
	if cause != "" && response.StatusCode == http.StatusNotFound {
		return errors.New(cause)
	}
	if cause == "" {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		cause = string(body)
	}
	report := strings.TrimSpace(fmt.Sprintf("function %q answered %s\n%s", o.name, response.Status, cause))
	heading := "Request " + response.Header.Get("X-Fission-Request-Id") + " failed:"
	var printed []string
	for line, err := range client.Logs(ctx, o.Namespace(), target.Function, api.LogOptions{Tail: 40}) {
		// The log repeats a stack trace, under a line that names the request.
		repeated := line.Text == heading || strings.Contains(cause, strings.TrimSpace(line.Text)) || cause != "" && strings.HasSuffix(line.Text, ": "+firstLine(cause))
		if err == nil && !repeated && !line.Time.Before(began) {
			printed = append(printed, "  "+line.Text)
		}
	}
	if len(printed) > 0 {
		report += "\nIts log:\n" + strings.Join(printed, "\n")
	}
	return errors.New(report)
}
