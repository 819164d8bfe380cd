package fn

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

type streamingFlags struct {
	on    bool
	given api.Streaming
}

func (s *streamingFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&s.on, "streaming", false, "Once an answer has begun, limit it as a stream and not by --fntimeout")
	cmdutil.Choice(cmd, &s.given.Protocol, "streamingprotocol", "", "How it streams",
		"auto", "sse", "chunked", "websocket")
	flags.IntVar(&s.given.IdleTimeoutSeconds, "streamingidletimeout", 60, "Most `seconds` for which a stream may pause")
	flags.IntVar(&s.given.MaxDurationSeconds, "streamingmaxduration", 0,
		"Most `seconds` for which a stream may last (default: no limit)")
}

// apply turns streaming on if any of its flags is given.
func (s *streamingFlags) apply(flags *pflag.FlagSet, spec *api.FunctionSpec) error {
	details := []string{"streamingprotocol", "streamingidletimeout", "streamingmaxduration"}
	switch {
	case flags.Changed("streaming") && !s.on:
		spec.Streaming = nil
		return cmdutil.Refuse(flags, "--streaming is false", details...)
	case !s.on && len(cmdutil.Changed(flags, details...)) == 0:
		return nil
	}
	spec.Streaming = cmp.Or(spec.Streaming, &api.Streaming{})
	cmdutil.Set(flags, "streamingprotocol", &spec.Streaming.Protocol, s.given.Protocol)
	cmdutil.Set(flags, "streamingidletimeout", &spec.Streaming.IdleTimeoutSeconds, s.given.IdleTimeoutSeconds)
	cmdutil.Set(flags, "streamingmaxduration", &spec.Streaming.MaxDurationSeconds, s.given.MaxDurationSeconds)
	return nil
}

func describeStreaming(streaming *api.Streaming) string {
	switch {
	case streaming == nil:
		return ""
	case streaming.MaxDuration() == 0:
		return fmt.Sprintf("may pause for %s", streaming.IdleTimeout())
	}
	return fmt.Sprintf("may pause for %s, and last for %s", streaming.IdleTimeout(), streaming.MaxDuration())
}
