package table

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestPercentilesOfMergedLatenciesAreWithinFivePercent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Int64Range(1000, int64(time.Hour)), 1, 300).Draw(t, "samples")
		routers := [2]Latencies{{}, {}}
		for i, sample := range samples {
			routers[i%2].Add(time.Duration(sample))
		}
		routers[0].Merge(routers[1])
		slices.Sort(samples)
		for _, percent := range []int{50, 95, 99} {
			want := time.Duration(samples[(len(samples)*percent+99)/100-1]).Seconds()
			if got := routers[0].Percentile(int64(percent)); math.Abs(got/want-1) > 0.05 {
				t.Fatalf("p%d is %g, want %g", percent, got, want)
			}
		}
	})
}
