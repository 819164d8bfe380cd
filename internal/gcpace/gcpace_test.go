package gcpace

import (
	"testing"
	"time"
)

func TestOnlyABusyProcessWithASmallHeapGetsMoreRoom(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		bytesPerSecond, live float64
		want                 int
	}{
		{0, 8 * mib, 100}, {8 * mib, 8 * mib, 100}, {16 * mib, 8 * mib, 200}, {900 * mib, 8 * mib, 400},
		{900 * mib, 0, 800}, {900 * mib, 200 * mib, 100},
	} {
		if got := percent(c.bytesPerSecond, c.live); got != c.want {
			t.Errorf("%.0f bytes a second beside %.0f: got %d%%, want %d%%", c.bytesPerSecond, c.live, got, c.want)
		}
	}
}

var garbage []byte

func TestAllocatingQuicklyRaisesThePercentage(t *testing.T) {
	t.Setenv("GOGC", "")
	Start()
	for deadline := time.Now().Add(time.Minute); read("/gc/gogc:percent") == defaultPercent; {
		garbage = make([]byte, 64<<10)
		if time.Now().After(deadline) {
			t.Fatalf("it stayed at %d%% while %d bytes at a time were allocated", defaultPercent, len(garbage))
		}
	}
}
