package tui

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
)

const keptSeconds = 30

// counts are a function's calls: in all, or during one second.
type counts struct{ requests, errors, cold, seconds float64 }

func (c counts) latency() float64 { return c.seconds / max(c.requests, 1) }

// traffic turns the server's growing counts into a history by the second.
type traffic struct {
	totals  map[types.NamespacedName]counts
	history map[types.NamespacedName][]counts
}

func (t *traffic) sample(calls []api.Calls) {
	totals := map[types.NamespacedName]counts{}
	for _, more := range calls {
		name, _, _ := strings.Cut(more.Function, "@")
		key := types.NamespacedName{Namespace: more.Namespace, Name: name}
		c := totals[key]
		totals[key] = counts{c.requests + float64(more.Requests), c.errors + float64(more.ServerErrors),
			c.cold + float64(more.ColdStarts), c.seconds + more.Seconds}
	}
	history := map[types.NamespacedName][]counts{}
	for key, now := range totals {
		before := t.totals[key]
		switch {
		case t.totals == nil: // The first sample is a total, not one second's calls.
			before = now
		case now.requests < before.requests: // The executor has restarted.
			before = counts{}
		}
		past := t.history[key]
		history[key] = append(past[max(len(past)+1-keptSeconds, 0):],
			counts{now.requests - before.requests, now.errors - before.errors,
				now.cold - before.cold, now.seconds - before.seconds})
	}
	t.totals, t.history = totals, history
}

// sparkline draws the last seconds of one measure, each relative to the highest of them.
func sparkline(history []counts, width int, measure func(counts) float64) string {
	levels := []rune("·▁▂▃▄▅▆▇")
	values := make([]float64, width)
	history = history[max(len(history)-width, 0):]
	for i, second := range history {
		values[width-len(history)+i] = measure(second)
	}
	line, highest := make([]rune, width), max(slices.Max(values), math.SmallestNonzeroFloat64)
	for i, value := range values {
		line[i] = levels[int(math.Ceil(max(value, 0)/highest*float64(len(levels)-1)))]
	}
	return string(line)
}

// quantity fits in four characters.
func quantity(count float64) string {
	switch {
	case count >= 1e6:
		return fmt.Sprintf("%.0fM", count/1e6)
	case count >= 1e4:
		return fmt.Sprintf("%.0fk", math.Floor(count/1e3))
	}
	return fmt.Sprintf("%.0f", count)
}

func latency(seconds float64) string {
	switch {
	case seconds == 0:
		return "-"
	case seconds < 0.00995:
		return fmt.Sprintf("%.1fms", seconds*1000)
	case seconds < 0.9995:
		return fmt.Sprintf("%.0fms", seconds*1000)
	}
	return fmt.Sprintf("%.1fs", seconds)
}
