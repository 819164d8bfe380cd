package view

import (
	"fmt"
	"slices"
)

// Chart draws counts in a width, each relative to the highest. Each character stands for as many of them as fit,
// and the oldest are left out if they do not divide evenly.
func Chart(counts []int64, width int) string {
	levels, sums, each := []rune("·▁▂▃▄▅▆▇"), make([]int64, width), max(len(counts)/width, 1)
	for i, count := range counts {
		if at := width - 1 - (len(counts)-1-i)/each; at >= 0 {
			sums[at] += count
		}
	}
	line, highest := make([]rune, width), max(slices.Max(sums), 1)
	for i, sum := range sums {
		line[i] = levels[(sum*int64(len(levels)-1)+highest-1)/highest]
	}
	return string(line)
}

// Latency fits a time into five characters or so.
func Latency(seconds float64) string {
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
