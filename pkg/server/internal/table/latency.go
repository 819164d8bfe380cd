package table

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Timing is how long one function's calls have taken since the last report.
type Timing struct {
	Function  Key       `json:"function"`
	Latencies Latencies `json:"latencies"`
	// LastFailure is the id of the latest of those calls that had a status from 500 up.
	LastFailure string `json:"lastFailure,omitempty"`
}

// Latencies counts durations in buckets, each 9% wider than the one before. Unlike percentiles, they can be added.
type Latencies map[int]int64

const bucketsPerDoubling = 8

// Add counts a duration.
func (l Latencies) Add(took time.Duration) {
	l[int(math.Round(math.Log2(float64(max(took, 1)))*bucketsPerDoubling))]++
}

// Merge adds the counts of another.
func (l Latencies) Merge(other Latencies) {
	for bucket, count := range other {
		l[bucket] += count
	}
}

// Percentile is in seconds. It is 0 if nothing has been counted.
func (l Latencies) Percentile(percent int64) float64 {
	var total, seen int64
	for _, count := range l {
		total += count
	}
	for _, bucket := range slices.Sorted(maps.Keys(l)) {
		if seen += l[bucket]; seen*100 >= total*percent {
			return math.Exp2(float64(bucket)/bucketsPerDoubling) / float64(time.Second)
		}
	}
	return 0
}
