package trigger

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

type readOptions struct {
	streams *term.Streams
	follow  bool
	format  cmdutil.Format
}

func topicRead(f *cmdutil.Factory) *cobra.Command {
	o := &readOptions{streams: f.IO}
	cmd := &cobra.Command{
		Use: "read TOPIC", Short: "Print a topic's messages, each followed by a newline, and take none away",
		Example: "fission topic read orders\nfission topic read failed -o json",
	}
	brokerFlag(f, cmd, onTopic(f, cmd, o.run))
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "Go on to print new messages")
	cmdutil.OutputFlag(cmd, &o.format)
	return cmd
}

func (o *readOptions) run(ctx context.Context, client *api.Client, topic api.TopicRef) error {
	all, empty := []shownMessage{}, true
	for message, err := range client.ReadTopic(ctx, topic, o.follow) {
		empty = false
		switch {
		case err != nil:
		case !o.format.Structured():
			err = o.print(message)
		case !o.follow:
			all = append(all, shown(message))
		case o.format == cmdutil.YAML: // As items of one list, so that what has been printed is always a document.
			err = o.format.Encode(o.streams, []shownMessage{shown(message)})
		default:
			err = o.format.Encode(o.streams, shown(message))
		}
		if err != nil {
			return err
		}
	}
	switch {
	case o.follow:
	case o.format.Structured():
		return o.format.Encode(o.streams, all)
	case empty:
		o.streams.Notef("Topic %q in namespace %q has no messages.", topic.Name, topic.Namespace)
	}
	return nil
}

// shownMessage has its data as text where it can, for people and for jq.
type shownMessage struct {
	api.Message
	Text   *string `json:"data,omitempty"`
	Binary []byte  `json:"dataBase64,omitempty"`
}

func shown(message api.Message) shownMessage {
	if utf8.Valid(message.Data) {
		return shownMessage{Message: message, Text: new(string(message.Data))}
	}
	return shownMessage{Message: message, Binary: message.Data}
}

func (o *readOptions) print(message api.Message) error {
	var line bytes.Buffer
	if o.format == cmdutil.Wide {
		fmt.Fprintf(&line, "%d %s ", message.Sequence, message.Time.Format(time.RFC3339))
		for _, name := range slices.Sorted(maps.Keys(message.Header)) {
			for _, value := range message.Header[name] {
				fmt.Fprintf(&line, "%s=%q ", name, value)
			}
		}
	} else if cause := message.Header.Get(api.MessageErrorHeader); cause != "" {
		defer o.streams.Notef("  failed: %s", cause)
	}
	line.Write(bytes.TrimSuffix(message.Data, []byte("\n")))
	line.WriteByte('\n')
	return o.streams.Copy(&line)
}
