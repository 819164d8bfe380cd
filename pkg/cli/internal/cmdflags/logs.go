package cmdflags

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type logOptions struct {
	*cmdutil.Factory
	api.LogOptions
	namespace, function string
	reverse, detail     bool
	format              cmdutil.Format
}

// LogFlags adds the flags that narrow and format logs. What it returns shows those of a function or, for "", of all.
func LogFlags(
	f *cmdutil.Factory, cmd *cobra.Command, tail int,
) func(ctx context.Context, namespace, function string) error {
	o, flags := &logOptions{Factory: f}, cmd.Flags()
	flags.BoolVarP(&o.Follow, "follow", "f", false, "Go on printing new lines")
	flags.IntVar(&o.Tail, "recordcount", tail, "How many of the last `lines` to start with; -1, as in a search, for all")
	cmdutil.Alias(flags, "recordcount", "tail")
	flags.BoolVarP(&o.reverse, "reverse", "r", false, "Newest line first")
	flags.BoolVarP(&o.detail, "detail", "d", false, "Show each line's time and pod")
	flags.StringVar(&o.Pod, "pod", "", "Only the lines of this pod")
	flags.Func("since", "Only lines from this `time` on: 10m or 2d ago, 14:30, 2026-01-31, or RFC 3339",
		o.moment(&o.Since))
	flags.Func("until", "Only lines up to this `time`", o.moment(&o.Until))
	flags.Func("grep", "Only lines that match this regular `expression`; (?i) ignores case", func(text string) error {
		o.Grep = text
		_, err := regexp.Compile(text)
		return err
	})
	cmdutil.Choice(cmd, &o.Level, "level", "", "Only lines of this level or above",
		api.LevelDebug, api.LevelInfo, api.LevelWarn, api.LevelError)
	flags.StringVar(&o.RequestID, "request-id", "", "Only the lines of the call with this X-Fission-Request-Id")
	flags.StringVar(&o.TraceID, "trace-id", "", "Only the lines of the calls in this trace")
	cmd.MarkFlagsMutuallyExclusive("follow", "reverse")
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
	cmdutil.OutputFlag(cmd, &o.format)
	return func(ctx context.Context, namespace, function string) error {
		searches := len(cmdutil.Changed(flags, "since", "until", "grep", "level", "request-id", "trace-id")) > 0
		o.namespace, o.function = namespace, function
		if searches && !flags.Changed("recordcount") {
			o.Tail = -1
		}
		return o.run(ctx, searches)
	}
}

// moment reads a time. One without a zone is local, and one without a date is today's.
func (o *logOptions) moment(into *time.Time) func(string) error {
	return func(text string) (err error) {
		now := o.Now()
		if days, err := time.ParseDuration(strings.TrimSuffix(text, "d") + "h"); err == nil && strings.HasSuffix(text, "d") {
			text = (24 * days).String()
		}
		if ago, err := time.ParseDuration(text); err == nil {
			*into = now.Add(-ago.Abs())
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05",
			"2006-01-02 15:04"} {
			for _, whole := range []string{text, now.Format(time.DateOnly) + " " + text} {
				if *into, err = time.ParseInLocation(layout, whole, now.Location()); err == nil {
					return nil
				}
			}
		}
		return errors.New("write how long ago, as in 10m or 2d, or a time such as 14:30 or 2026-01-31T14:30:00Z")
	}
}

func (o *logOptions) run(ctx context.Context, searches bool) error {
	client, err := o.Client(ctx)
	if err != nil {
		return err
	}
	if o.Follow {
		return o.follow(ctx, client)
	}
	lines := []shownLine{}
	for line, err := range client.Logs(ctx, o.namespace, o.function, o.LogOptions) {
		if err != nil {
			return err
		}
		lines = append(lines, o.shown(line))
	}
	if o.reverse {
		slices.Reverse(lines)
	}
	switch {
	case o.format.Structured():
		return o.format.Encode(o.IO, lines)
	case len(lines) > 0 || !o.IO.OutTerminal:
	case searches:
		o.IO.Notef("No line matches.")
	default:
		o.IO.Notef("Nothing has been printed yet.")
	}
	for _, line := range lines {
		o.IO.Text(o.text(line.LogLine))
	}
	return nil
}

func (o *logOptions) follow(ctx context.Context, client *api.Client) error {
	// Only a server that has answered once is worth waiting for.
	if _, err := client.Info(ctx); err != nil {
		return err
	}
	for line, err := range invoke.FollowLog(ctx, o.Session, o.namespace, o.function, o.LogOptions) {
		switch {
		case invoke.IsRefusal(err):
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

// shownLine has the fields of a line that is a JSON object, for jq.
type shownLine struct {
	api.LogLine
	Fields json.RawMessage `json:"fields,omitempty"`
}

func (o *logOptions) shown(line api.LogLine) shownLine {
	if o.format.Structured() && strings.HasPrefix(line.Text, "{") && json.Valid([]byte(line.Text)) {
		return shownLine{line, json.RawMessage(line.Text)}
	}
	return shownLine{LogLine: line}
}

func (o *logOptions) print(line api.LogLine) error {
	switch o.format {
	case cmdutil.JSON:
		return o.format.Encode(o.IO, o.shown(line))
	case cmdutil.YAML:
		// Lists of one add up to one list.
		return o.format.Encode(o.IO, []shownLine{o.shown(line)})
	}
	o.IO.Text(o.text(line))
	return nil
}

func (o *logOptions) text(line api.LogLine) string {
	when := line.Time.UTC().Format(view.TimeLayout)
	line.Text = view.LogText(line)
	switch {
	case o.function != "" && (o.detail || o.format == cmdutil.Wide):
		return when + " " + line.Pod + " " + line.Text
	case o.function != "":
		return line.Text
	case o.namespace == "":
		line.Function = line.Namespace + "/" + line.Function
	}
	words := []string{when, line.Function, line.RequestID, line.Text}
	if o.detail || o.format == cmdutil.Wide {
		words = slices.Insert(words, 2, line.Pod)
	}
	for i := range words[:len(words)-1] {
		if words[i] == "" {
			words[i] = "-"
		}
	}
	return strings.Join(words, " ")
}
