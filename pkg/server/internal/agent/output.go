package agent

import (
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
	// A line with no newline is logged once it has not grown for this long.
	flushInterval = 250 * time.Millisecond
	// An instance may log a burst, and then this much a second. A line counts as its text and lineCost.
	logBurstBytes     = 8 << 20
	logBytesPerSecond = 1 << 20
	lineCost          = 64
	// This much of the last output explains an exit.
	tailLines     = 20
	tailLineBytes = 400
	// advicePause comes before the same call is given the same advice again.
	advicePause = time.Minute
)

// output turns what a process prints into log lines.
type output struct {
	logs   workload.Logs
	budget *rate.Limiter

	delivering sync.Mutex // Guards the fields down to mu, and keeps the lines in order.
	splitter   splitter
	flushing   bool
	dropped    int
	last       time.Time
	advised    line
	advisedAt  time.Time

	mu     sync.Mutex
	label  api.LogLine              // has no Function while the process is a spare
	key    string                   // is in the process's marks
	advise func(text string) string // is nil while the process is a spare
	tail   []string
}

func newOutput(logs workload.Logs) *output {
	return &output{logs: logs, budget: rate.NewLimiter(logBytesPerSecond, logBurstBytes)}
}

// assign takes what gives advice on a line, or "" if that needs none.
func (o *output) assign(label api.LogLine, key string, advise func(text string) string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.label, o.key, o.advise = label, key, advise
}

// read delivers lines until the reader ends, together when they arrive together.
func (o *output) read(from io.Reader) {
	for data, ended := make([]byte, maxLineBytes), false; !ended; {
		count, err := from.Read(data)
		o.mu.Lock()
		key := o.key
		o.mu.Unlock()
		o.delivering.Lock()
		lines := o.splitter.add(data[:count], key)
		if ended = err != nil; ended {
			lines = append(lines, o.splitter.flush(true)...)
		}
		o.deliver(lines, ended)
		o.delivering.Unlock()
	}
}

func (o *output) flush() {
	o.delivering.Lock()
	defer o.delivering.Unlock()
	o.flushing = false
	o.deliver(o.splitter.flush(false), true)
}

// deliver tells of dropped lines along with the next that are not, or else when the output has paused.
func (o *output) deliver(printed []line, paused bool) {
	printed = o.withAdvice(printed)
	label, cost := o.remember(printed), 0
	for _, l := range printed {
		cost += len(l.text) + lineCost
	}
	if !o.budget.AllowN(time.Now(), cost) {
		o.dropped, printed = o.dropped+len(printed), nil
	}
	var lines []api.LogLine
	if o.dropped > 0 && (paused || len(printed) > 0) {
		notice := label
		notice.Time, notice.Level, notice.Platform = o.nextTime(), api.LevelWarn, true
		notice.Text = fmt.Sprintf("fission: dropped %d lines, past the limit of %d MiB of output a second", o.dropped,
			logBytesPerSecond>>20)
		o.dropped, lines = 0, append(lines, notice)
	}
	for _, l := range printed {
		label.Time, label.Text = o.nextTime(), l.text
		label.RequestID, label.TraceID, label.Level = l.request, l.trace, api.Level(l.level)
		lines = append(lines, label)
	}
	if len(lines) > 0 && label.Function != "" {
		o.logs(lines)
	}
	if !o.flushing && len(o.splitter.unfinished)+o.dropped > 0 {
		o.flushing = true
		time.AfterFunc(flushInterval, o.flush)
	}
}

// withAdvice adds a line after those that tell of a refused access.
func (o *output) withAdvice(printed []line) []line {
	o.mu.Lock()
	advise := o.advise
	o.mu.Unlock()
	if advise == nil {
		return printed
	}
	for _, l := range printed {
		text := advise(l.text)
		if text == "" {
			continue
		}
		advice := line{origin{l.request, l.trace, string(api.LevelWarn)}, "fission: " + text}
		if advice != o.advised || time.Since(o.advisedAt) > advicePause {
			o.advised, o.advisedAt = advice, time.Now()
			printed = append(printed, advice)
		}
	}
	return printed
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

func (o *output) remember(lines []line) api.LogLine {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, l := range lines[max(0, len(lines)-tailLines):] {
		o.tail = append(o.tail, fmt.Sprintf("%.*s", tailLineBytes, l.text))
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
