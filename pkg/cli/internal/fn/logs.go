package fn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/call"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type logsOptions struct {
	*command.Factory
	api.LogOptions
	name            string
	reverse, detail bool
	format          command.Format
}

func logs(f *command.Factory) *cobra.Command {
	o := &logsOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "logs NAME",
		Aliases: []string{"log"},
		Short:   "Show what a function has printed, in all its instances",
		Example: "fission fn logs hello\nfission fn logs hello --recordcount 100 --detail",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	f.Existing(cmd, api.KindFunction, &o.name)
	flags := cmd.Flags()
	flags.BoolVarP(&o.Follow, "follow", "f", false, "Go on printing new lines")
	flags.IntVar(&o.Tail, "recordcount", 20, "How many of the last `lines` to start with; -1 for all")
	command.Alias(flags, "recordcount", "tail")
	flags.BoolVarP(&o.reverse, "reverse", "r", false, "Newest line first")
	cmd.MarkFlagsMutuallyExclusive("follow", "reverse")
	flags.BoolVarP(&o.detail, "detail", "d", false, "Show each line's time and pod")
	flags.StringVar(&o.Pod, "pod", "", "Only the lines of this pod")
	// A function's log always covers all its pods, wherever they run.
	flags.Bool("all-pods", true, "")
	flags.String("pod-namespace", "", "")
	command.Hide(flags, "all-pods", "pod-namespace")
	addLogStoreFlag(cmd)
	command.OutputFlag(cmd, &o.format)
	return cmd
}

func addLogStoreFlag(cmd *cobra.Command) {
	cmd.Flags().Func("dbtype", "", func(name string) error {
		if !strings.EqualFold(name, "kubernetes") {
			return errors.New("InfluxDB and other log stores are not supported: " +
				"the cluster keeps logs itself, so leave this flag out")
		}
		return nil
	})
	command.Hide(cmd.Flags(), "dbtype")
}

func (o *logsOptions) run(ctx context.Context) error {
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	if o.Follow {
		return o.follow(ctx, client)
	}
	lines := []api.LogLine{}
	for line, err := range client.Logs(ctx, o.Namespace(), o.name, o.LogOptions) {
		if err != nil {
			return err
		}
		lines = append(lines, line)
	}
	if o.reverse {
		slices.Reverse(lines)
	}
	return o.printAll(lines)
}

func (o *logsOptions) follow(ctx context.Context, client *api.Client) error {
	// Only a server that has answered once is worth waiting for.
	if _, err := client.Info(ctx); err != nil {
		return err
	}
	for line, err := range call.FollowLog(ctx, o.Session, o.Namespace(), o.name, o.LogOptions) {
		switch {
		case call.IsRefusal(err):
			return err
		case err != nil:
			o.IO.Notef("Waiting for the server to come back: %s", view.FirstLine(err.Error()))
		default:
			if err := o.print(line); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (o *logsOptions) printAll(lines []api.LogLine) error {
	if o.format.Structured() {
		return o.format.Encode(o.IO, lines)
	}
	if len(lines) == 0 && o.IO.OutTerminal {
		o.IO.Notef("Function %q has printed nothing yet.", o.name)
	}
	for _, line := range lines {
		o.IO.Text(o.text(line))
	}
	return nil
}

func (o *logsOptions) print(line api.LogLine) error {
	switch o.format {
	case command.JSON:
		return o.format.Encode(o.IO, line)
	case command.YAML:
		// Lists of one add up to one list.
		return o.format.Encode(o.IO, []api.LogLine{line})
	}
	o.IO.Text(o.text(line))
	return nil
}

func (o *logsOptions) text(line api.LogLine) string {
	if !o.detail && o.format != command.Wide {
		return line.Text
	}
	return line.Time.UTC().Format("2006-01-02T15:04:05.000Z") + " " + line.Pod + " " + line.Text
}
