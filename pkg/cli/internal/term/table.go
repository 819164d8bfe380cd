package term

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Table prints rows under a header, in columns that are padded with spaces.
func (s *Streams) Table(header []string, rows [][]string) {
	lines := Align(append([][]string{header}, rows...))
	lines[0] = sprintf(s.Colour && s.OutTerminal, "%s", []any{Bold(lines[0])})
	s.result(strings.Join(lines, "\n") + "\n")
}

// Align returns one line for each row, with the cells in columns.
func Align(rows [][]string) []string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, OneLine(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	columns.Flush()
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// When writes a past time as an age for a terminal, and in full for a pipe.
func (s *Streams) When(then, now time.Time) string {
	switch {
	case then.IsZero():
		return ""
	case s.OutTerminal:
		return duration.HumanDuration(max(now.Sub(then), 0)) + " ago"
	}
	return then.UTC().Format(time.RFC3339)
}

// Size writes a number of bytes for people.
func Size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%d B", bytes)
}
