package trigger

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

type publishOptions struct {
	streams         *term.Streams
	data, file, key string
	lines           bool
	headers         []string
}

func topicPublish(f *cmdutil.Factory) *cobra.Command {
	o := &publishOptions{streams: f.IO}
	cmd := &cobra.Command{
		Use: "publish TOPIC", Short: "Put a message on a topic",
		Example: `fission topic publish orders --data '{"id": 7}'`,
	}
	brokerFlag(f, cmd, onTopic(f, cmd, o.run))
	cmd.Flags().StringVarP(&o.data, "data", "d", "", "The message")
	cmd.Flags().StringVar(&o.file, "file", "", "A file that holds the message, or - for standard input")
	cmd.Flags().StringVar(&o.key, "key", "", "The key: on Kafka it chooses the partition, and elsewhere it is a header")
	cmd.Flags().BoolVar(&o.lines, "lines", false, "Make each line that is not empty a message of its own")
	cmd.Flags().StringArrayVarP(&o.headers, "header", "H", nil,
		"A header of the message, as `'Name: value'`; repeat for more")
	cmd.MarkFlagsOneRequired("data", "file")
	cmd.MarkFlagsMutuallyExclusive("data", "file")
	return cmd
}

func (o *publishOptions) run(ctx context.Context, client *api.Client, topic api.TopicRef) error {
	if o.key != "" {
		o.headers = append(o.headers, api.MessageKeyHeader+": "+o.key)
	}
	header, err := cmdflags.Headers(o.headers)
	if err != nil {
		return err
	}
	input, err := o.open()
	if err != nil {
		return err
	}
	defer input.Close()
	if !o.lines {
		if err := client.Publish(ctx, topic, header, input); err != nil {
			return err
		}
		o.streams.Linef("message published to '%s'", topic.Name)
		o.warnUnlessJSON(ctx, client, topic, header.Get("Content-Type"))
		return nil
	}
	return o.publishLines(input, topic.Name, func(line io.Reader) error {
		return client.Publish(ctx, topic, header, line)
	})
}

// warnUnlessJSON points out a common mistake: a runtime may refuse the text before the function sees it.
func (o *publishOptions) warnUnlessJSON(ctx context.Context, client *api.Client, topic api.TopicRef, ownType string) {
	if o.data == "" || json.Valid([]byte(o.data)) {
		return
	}
	triggers, _ := api.Of[*api.MessageQueueTrigger](client).List(ctx, topic.Namespace)
	for _, obj := range triggers {
		const jsonType = "application/json"
		switch {
		case obj.Spec.Topic != topic.Name:
		case obj.Spec.FunctionReference.Workflow != "":
			o.streams.Warnf("the message is not JSON, so trigger %q can start no run with it", obj.Name)
		case cmp.Or(obj.Spec.ContentType, ownType, jsonType) == jsonType:
			o.streams.Warnf("the message is not JSON, and trigger %[1]q passes it on as that; "+
				"for text, run: fission mqt update %[1]s --contenttype text/plain", obj.Name)
		}
	}
}

func (o *publishOptions) publishLines(input io.Reader, topic string, publish func(io.Reader) error) (err error) {
	// No broker takes a message as large as this.
	const longestLine = 64 << 20
	lines, count := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop))), 0
	lines.Buffer(nil, longestLine)
	for err == nil && lines.Scan() {
		if len(lines.Bytes()) == 0 {
			continue
		}
		if err = publish(strings.NewReader(lines.Text())); err == nil {
			count++
		}
	}
	if err = cmp.Or(err, lines.Err()); err != nil {
		return fmt.Errorf("%w\nThe %d messages before this one were published", err, count)
	}
	o.streams.Linef("%d messages published to '%s'", count, topic)
	return nil
}

func (o *publishOptions) open() (io.ReadCloser, error) {
	switch o.file {
	case "":
		return io.NopCloser(strings.NewReader(o.data)), nil
	case "-":
		return io.NopCloser(o.streams.In), nil
	}
	return os.Open(o.file)
}
