package agent

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEachCallGetsItsOwnLinesHoweverWritesInterleaveAndReadsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{"a", "é", "\n", "\x1b[31m", "\x1b_other;forged\x1b\\", ";"})
		var stream []byte
		want, got := map[string]string{}, map[string]string{}
		for range rapid.IntRange(0, 30).Draw(t, "writes") {
			id := rapid.SampledFrom([]string{"", "one", "two"}).Draw(t, "id")
			text := strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(t, "text"), "")
			want[id] += text
			if id != "" {
				text = fmt.Sprintf("\x1b_uid;%s;;\x1b\\%s\x1b_uid\x1b\\", id, text)
			}
			stream = append(stream, text...)
		}
		var s splitter
		var lines []line
		for len(stream) > 0 {
			size := rapid.IntRange(1, len(stream)).Draw(t, "read")
			lines, stream = append(lines, s.add(stream[:size], "uid")...), stream[size:]
		}
		for _, l := range append(lines, s.flush(true)...) {
			got[l.request] += l.text + "\n"
		}
		for id, text := range want {
			want[id] = strings.TrimSuffix(text, "\n") + "\n"
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
