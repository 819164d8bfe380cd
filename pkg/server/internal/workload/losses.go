package workload

import (
	"fmt"

	"fission.local/fission/pkg/server/api"
)

// Losses counts the log lines that had to be dropped, so that the log can say so later.
type Losses struct {
	byInstance map[string]loss
}

type loss struct {
	last  api.LogLine
	count int
}

// Add counts lines as lost.
func (l *Losses) Add(lines ...api.LogLine) {
	const maxInstances = 1000
	if l.byInstance == nil {
		l.byInstance = map[string]loss{}
	}
	for _, line := range lines {
		if earlier, known := l.byInstance[line.Instance]; known || len(l.byInstance) < maxInstances {
			count := 1
			if line.Platform { // A notice that is lost in turn keeps its count.
				_, _ = fmt.Sscanf(line.Text, "fission: dropped %d", &count)
			}
			l.byInstance[line.Instance] = loss{line, earlier.count + count}
		}
	}
}

// Notices has a line for each instance that has lost some. It has the time of the last of those, and so fits
// between the lines that were kept.
func (l *Losses) Notices(reason string) (notices []api.LogLine) {
	for _, lost := range l.byInstance {
		notice := lost.last
		notice.RequestID, notice.TraceID, notice.Level, notice.Platform = "", "", api.LevelWarn, true
		notice.Text = fmt.Sprintf("fission: dropped %d lines, as %s", lost.count, reason)
		notices = append(notices, notice)
	}
	return notices
}
