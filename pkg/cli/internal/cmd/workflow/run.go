package workflow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/flow"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// reporter tells of a run that a command has set going, and waits for it if asked to.
type reporter struct {
	*cmdutil.Factory
	wait   bool
	format cmdutil.Format
}

func newReporter(f *cmdutil.Factory, cmd *cobra.Command) *reporter {
	r := &reporter{Factory: f}
	cmd.Flags().BoolVar(&r.wait, "wait", false, "Wait for its end and print its output; fail unless it succeeds")
	cmdutil.OutputFlag(cmd, &r.format)
	return r
}

func run(f *cmdutil.Factory) *cobra.Command {
	var workflow, id, input, path string
	cmd := &cobra.Command{
		Use: "run NAME", Short: "Start a run of a workflow",
		Example: `fission workflow run order --input '{"total": 42}'` + "\nfission workflow run order --id order-18 --wait",
	}
	cmdutil.OptionallyNamed(cmd, &workflow)
	f.CompleteName(cmd, api.KindWorkflow)
	cmd.Flags().StringVar(&input, "input", "", "The first document, as `JSON`, as @FILE, or as @- for standard input")
	cmd.Flags().StringVar(&id, "id", "", "The run's `name`; starting it again then does nothing")
	cmd.Flags().StringVarP(&path, "file", "f", "", "A `file` with a WorkflowRun, in place of the name and --input")
	cmd.MarkFlagsMutuallyExclusive("file", "input")
	r := newReporter(f, cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if (workflow == "") == (path == "") {
			return cmdutil.Usagef("name a workflow, or give a WorkflowRun with --file")
		}
		if err := api.CheckRunID(id); cmd.Flags().Changed("id") && err != nil {
			return cmdutil.Usagef("--id: %v", err) // An empty one is most likely a variable that was not set.
		}
		document, err := readJSON(f, "--input", input)
		wanted := api.NewRun(f.Namespace(), workflow, id, document)
		if path != "" {
			wanted, err = fileAt(f, path).Run()
		}
		if err != nil {
			return err
		}
		wanted.Name = cmp.Or(id, wanted.Name)
		return r.start(cmd.Context(), wanted)
	}
	return cmd
}

// readJSON reads the value of a flag, which is JSON or names a file. It is nil for "".
func readJSON(f *cmdutil.Factory, flag, value string) (json.RawMessage, error) {
	var from io.Reader = strings.NewReader(value)
	switch path, isFile := strings.CutPrefix(value, "@"); {
	case value == "":
		return nil, nil
	case value == "@-":
		from = f.IO.In
	case isFile:
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		defer file.Close()
		from = file
	}
	from = transform.NewReader(from, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(from, api.MaxRunInput+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if len(text) > api.MaxRunInput {
		return nil, fmt.Errorf("%s is past the limit of %s; pass a reference to the data instead", flag,
			term.Size(api.MaxRunInput))
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return nil, cmdutil.Usagef("%s is not JSON: %v", flag, err)
	}
	return compact.Bytes(), nil
}

func (r *reporter) start(ctx context.Context, wanted *api.WorkflowRun) error {
	client, err := r.Client(ctx)
	if err != nil {
		return err
	}
	started, err := client.StartRun(ctx, wanted)
	if err != nil {
		return err
	}
	if started.Status.Repeated {
		return r.report(ctx, client, started, "was started before, and is not started again")
	}
	return r.report(ctx, client, started, "started")
}

func (r *reporter) report(ctx context.Context, client *api.Client, run *api.WorkflowRun, done string) (err error) {
	say := r.IO.Linef
	if r.wait || r.format.Structured() {
		say = r.IO.Notef
	}
	say("workflow run '%s' %s", run.Name, done)
	if r.wait {
		if run, err = r.await(ctx, client, run); err != nil {
			return err
		}
	}
	if r.format.Structured() {
		err = r.format.Encode(r.IO, run)
	}
	switch status := &run.Status; {
	case !r.wait:
	case status.Phase != api.RunSucceeded:
		return fmt.Errorf("workflow run %q ended as %s\nSee its steps with: fission workflow runs describe %[1]s -n %[3]s",
			run.Name, flow.Failure(string(status.Phase), flow.Failure(status.ErrorType, status.Cause)), run.Namespace)
	case !r.format.Structured():
		r.IO.Text(cmp.Or(string(status.Output), "null"))
	}
	return err
}

// await outlasts a restart of the server, as the run does.
func (r *reporter) await(ctx context.Context, client *api.Client, run *api.WorkflowRun) (*api.WorkflowRun, error) {
	const mostFailures = 120
	defer r.IO.Busy("Waiting for " + run.Name)()
	for failures := 0; ; failures++ {
		began := r.Now()
		ended, err := client.AwaitRun(ctx, run.Namespace, run.Name)
		refusal, answered := errors.AsType[*apierrors.StatusError](err)
		if r.Now().Sub(began) > time.Minute {
			failures = 0
		}
		if err == nil || answered && refusal.ErrStatus.Code < 500 || failures == mostFailures {
			return ended, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second / 2):
		}
		if restarted, err := r.Reconnect(ctx); err == nil {
			client = restarted
		}
	}
}
