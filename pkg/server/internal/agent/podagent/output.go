package podagent

import (
	"slices"
	"sync"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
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
	sent    int64 // The most lines that any reader has had.
	lost    workload.Losses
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
		if o.dropped >= o.sent {
			o.lost.Add(o.lines[0])
		}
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
	notices := o.lost.Notices("the executor had not fetched them from the pod in time")
	o.lost, o.sent = workload.Losses{}, o.dropped+int64(len(o.lines))
	return slices.Concat(notices, o.lines[max(count-o.dropped, 0):]), o.sent
}
