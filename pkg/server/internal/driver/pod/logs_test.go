package pod

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"fission.local/fission/pkg/server/api"
)

const sampleLog = "2026-01-01T00:00:02Z out\r\n2026-01-01T00:00:01Z err, stamped earlier\n" +
	"2026-01-01T00:00:03.5Z \n2026-01-01T00:00:04Z unfinished"

func parsed(log string, after time.Time) (all []api.LogLine) {
	parseLog(strings.NewReader(log), api.LogLine{}, after, func(lines []api.LogLine) { all = append(all, lines...) })
	return all
}

func TestALogIsResumedWithEachLineOnce(t *testing.T) {
	all := parsed(sampleLog, time.Time{})
	var texts []string
	for i, line := range all {
		texts = append(texts, line.Text)
		if rest := parsed(sampleLog, line.Time); !slices.Equal(rest, all[i+1:]) {
			t.Errorf("after %q come %v", line.Text, rest)
		}
	}
	if !slices.Equal(texts, []string{"out", "err, stamped earlier", "", "unfinished"}) {
		t.Errorf("the lines are %q", texts)
	}
}

func FuzzParseLog(f *testing.F) {
	f.Add(sampleLog)
	f.Add("2026-01-01T00:00:02Z " + strings.Repeat("é", maxLineBytes) + "\nno time\n")
	f.Fuzz(func(t *testing.T, log string) {
		var last time.Time
		for _, line := range parsed(log, time.Time{}) {
			if !line.Time.After(last) || !utf8.ValidString(line.Text) || strings.Contains(line.Text, "\n") {
				t.Errorf("%+v follows %v", line, last)
			}
			last = line.Time
		}
	})
}

func TestLinesThatArriveTogetherAreDeliveredAsOneBatch(t *testing.T) {
	arrived := make(chan []api.LogLine, 3)
	for _, text := range []string{"a", "b", "c"} {
		arrived <- []api.LogLine{{Text: text}}
	}
	close(arrived)
	var batches [][]api.LogLine
	deliverInBatches(arrived, func(lines []api.LogLine) { batches = append(batches, lines) })
	if want := [][]api.LogLine{{{Text: "a"}, {Text: "b"}, {Text: "c"}}}; !reflect.DeepEqual(batches, want) {
		t.Errorf("got %v", batches)
	}
}
