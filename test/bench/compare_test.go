// Package bench measures the product beside its baselines. docs/performance.md has the
// command, the method and the figures.
package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// compare measures ours and the baseline in turn, once for each of the benchmark's
// iterations, and reports both medians, their spreads and their ratio.
func compare(b *testing.B, unit string, ours, baseline func() float64) {
	var own, other []float64
	for b.Loop() {
		own, other = append(own, ours()), append(other, baseline())
	}
	b.ReportMetric(report(b, "ours-"+unit, own)/report(b, "base-"+unit, other), "ratio")
}

// measure is compare for a figure that has no baseline.
func measure(b *testing.B, unit string, ours func() float64) {
	var own []float64
	for b.Loop() {
		own = append(own, ours())
	}
	report(b, unit, own)
}

func report(b *testing.B, unit string, samples []float64) float64 {
	middle := median(samples)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle, unit)
	b.ReportMetric(100*(slices.Max(samples)-slices.Min(samples))/middle, fmt.Sprintf("spread%%-%s", unit))
	return middle
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// milliseconds times some work.
func milliseconds(work func()) float64 {
	began := time.Now()
	work()
	return float64(time.Since(began)) / float64(time.Millisecond)
}

// typically is the median of several samples, for a figure that is quick to take.
func typically(count int, sample func() float64) float64 {
	samples := make([]float64, count)
	for i := range samples {
		samples[i] = sample()
	}
	return median(samples)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// await waits for a condition, looking often enough to keep a timing accurate.
func await(b *testing.B, what string, holds func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("gave up waiting for ", what)
		}
	}
}
