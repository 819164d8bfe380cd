package fn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/server/api"
)

type testOptions struct {
	*cmdutil.Factory
	name           string
	requestFlags   cmdflags.RequestFlags
	timeout, delay time.Duration
	async          bool
}

func test(f *cmdutil.Factory) *cobra.Command {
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
	o.requestFlags.Add(cmd)
	flags := cmd.Flags()
	flags.DurationVarP(&o.timeout, "timeout", "t", 0, "Give up sooner than the function's own timeout")
	flags.BoolVar(&o.async, "async", false, "Store the call, print its id and state, and let it run in the background")
	flags.DurationVar(&o.delay, "delay", 0, "With --async: wait this long before the first attempt")
	addLogStoreFlag(cmd)
	return cmd
}

func (o *testOptions) run(ctx context.Context) error {
	target, err := api.ParseTarget(o.name)
	if err != nil {
		return cmdutil.Usagef("%w", err)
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
	if err = invoke.Print(ctx, o.Session, target, request); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("function %q did not answer within --timeout %s", o.name, o.timeout)
	}
	return err
}

func (o *testOptions) request() (request api.Call, err error) {
	if request, err = o.requestFlags.Request(o.IO.In); err != nil {
		return request, err
	}
	if o.async {
		request.Header.Set(api.InvokeModeHeader, string(api.InvokeAsync))
	}
	if o.delay != 0 && (!o.async || o.delay < 0 || o.delay > api.MaxCallWait) {
		return request, cmdutil.Usagef("--delay needs --async, and may be up to 168h")
	} else if o.delay != 0 {
		request.Header.Set(api.DelayHeader, o.delay.String())
	}
	return request, nil
}
