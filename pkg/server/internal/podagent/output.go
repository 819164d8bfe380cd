package podagent

import (
	"slices"
	"sync"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/notify"
)

const (
	// outputBytes bounds the output that waits for an executor, or for the next one.
	outputBytes = 2 << 20
	// lineBytes is roughly what a line takes besides its text.
	lineBytes = 128
)

// output holds the latest lines of the pod's functions. Lines stay after they have been
// sent, because the executor that got them may die before it has passed them on.
type output struct {
	added notify.Signal

	mu      sync.Mutex
	lines   []api.LogLine
	dropped int64
	size    int
}

func (o *output) add(lines []api.LogLine) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, line := range lines {
		o.size += len(line.Text) + lineBytes
	}
	o.lines = append(o.lines, lines...)
	for o.size > outputBytes {
		o.size -= len(o.lines[0].Text) + lineBytes
		o.lines[0] = api.LogLine{}
		o.lines = o.lines[1:]
		o.dropped++
	}
	o.added.Raise()
}

// after returns what is left of the lines that follow the first count, and how many there have been in all.
func (o *output) after(count int64) (lines []api.LogLine, total int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.lines[max(count-o.dropped, 0):]), o.dropped + int64(len(o.lines))
}
