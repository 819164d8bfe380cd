package agent

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	// A longer line is logged in pieces.
	maxLineBytes = 16 << 10
	// An instance may log a burst, and then this much a second. A line counts as its text and lineCost.
	logBurstBytes     = 8 << 20
	logBytesPerSecond = 1 << 20
	lineCost          = 64
	// This much of the last output explains an exit.
	tailLines     = 20
	tailLineBytes = 400
)

// output turns what a process prints into log lines.
type output struct {
	logs    workload.Logs
	budget  *rate.Limiter
	dropped int
	last    time.Time

	mu    sync.Mutex
	label api.LogLine // has no Function while the process is a spare
	tail  []string
}

func newOutput(logs workload.Logs) *output {
	return &output{logs: logs, budget: rate.NewLimiter(logBytesPerSecond, logBurstBytes)}
}

func (o *output) assign(label api.LogLine) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.label = label
}

// read delivers lines until the reader ends, together when they arrive together.
func (o *output) read(from io.Reader) {
	reader := bufio.NewReaderSize(from, maxLineBytes)
	var texts []string
	for {
		line, _, err := reader.ReadLine()
		if err != nil {
			o.deliver(texts, true)
			return
		}
		texts = append(texts, strings.ToValidUTF8(string(line), "\uFFFD"))
		if waiting, _ := reader.Peek(reader.Buffered()); bytes.IndexByte(waiting, '\n') < 0 {
			o.deliver(texts, false)
			texts = texts[:0]
		}
	}
}

func (o *output) deliver(texts []string, final bool) {
	label := o.remember(texts)
	if label.Function == "" {
		return
	}
	cost := 0
	for _, text := range texts {
		cost += len(text) + lineCost
	}
	if !o.budget.AllowN(time.Now(), cost) {
		o.dropped, texts = o.dropped+len(texts), nil
	}
	if o.dropped > 0 && (final || len(texts) > 0) {
		notice := fmt.Sprintf("fission: dropped %d lines, past the limit of %d MiB of output a second", o.dropped,
			logBytesPerSecond>>20)
		o.dropped, texts = 0, append([]string{notice}, texts...)
	}
	lines := make([]api.LogLine, len(texts))
	for i, text := range texts {
		lines[i] = label
		lines[i].Time, lines[i].Text = o.nextTime(), text
	}
	if len(lines) > 0 {
		o.logs(lines)
	}
}

// nextTime strictly increases, even if the wall clock is coarse or is set back.
func (o *output) nextTime() time.Time {
	now := time.Now().UTC().Round(0)
	if !now.After(o.last) {
		now = o.last.Add(time.Nanosecond)
	}
	o.last = now
	return now
}

func (o *output) remember(texts []string) api.LogLine {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, text := range texts[max(0, len(texts)-tailLines):] {
		o.tail = append(o.tail, fmt.Sprintf("%.*s", tailLineBytes, text))
	}
	o.tail = o.tail[max(0, len(o.tail)-tailLines):]
	return o.label
}

// explain adds the last output to a sentence.
func (o *output) explain(sentence string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if tail := strings.Trim(strings.Join(o.tail, "\n"), "\n"); tail != "" {
		return sentence + "; its last output was:\n" + tail
	}
	return sentence
}
