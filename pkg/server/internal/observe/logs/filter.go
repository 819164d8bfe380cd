package logs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
)

// filter tests lines as they are stored. Decoding each in full would take several times as long.
type filter struct {
	api.LogOptions
	matches func(text string) bool
}

func newFilter(options api.LogOptions) (filter, error) {
	pattern, err := regexp.Compile(options.Grep)
	if err != nil {
		return filter{}, fmt.Errorf("grep is not a regular expression: %w", err)
	}
	if options.Level != "" && options.Level.Rank() < 0 {
		return filter{}, fmt.Errorf("the level must be debug, info, warn or error, not %q", options.Level)
	}
	return filter{options, pattern.MatchString}, nil
}

func (f *filter) accepts(stored []byte) bool {
	// An id may also be in the text of a line from a runtime that does not mark its output.
	if !bytes.Contains(stored, []byte(f.RequestID)) || !bytes.Contains(stored, []byte(f.TraceID)) {
		return false
	}
	labels, quoted, whole := bytes.Cut(stored, []byte(`,"text":`))
	label := func(name string) string {
		_, rest, _ := bytes.Cut(labels, []byte(`"`+name+`":"`))
		value, _, _ := bytes.Cut(rest, []byte(`"`))
		return string(value)
	}
	hasOther := func(name, wanted string) bool { return wanted != "" && label(name) != "" && label(name) != wanted }
	if !whole || f.Pod != "" && label("pod") != f.Pod || hasOther("requestId", f.RequestID) ||
		hasOther("traceId", f.TraceID) {
		return false
	}
	if !f.Since.IsZero() || !f.Until.IsZero() {
		moment, _ := time.Parse(time.RFC3339Nano, label("time"))
		if moment.Before(f.Since) || !f.Until.IsZero() && moment.After(f.Until) {
			return false
		}
	}
	if f.Grep == "" && f.Level == "" {
		return true
	}
	literal := strings.TrimSuffix(string(quoted), "}\n")
	text, err := strconv.Unquote(literal)
	if err != nil && json.Unmarshal([]byte(literal), &text) != nil {
		return false
	}
	return f.matches(text) && (f.Level == "" || levelOf(text, api.Level(label("level"))).Rank() >= f.Level.Rank())
}
