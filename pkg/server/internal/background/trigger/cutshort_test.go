package trigger

import (
	"context"
	"testing"
	"time"
)

func TestCallsAreCutShortOnlyOnceTheServerWaitsNoMore(t *testing.T) {
	for _, waits := range []bool{true, false} {
		ctx, finish := context.WithCancel(t.Context())
		var asked int
		var abandoned bool
		Host{KeepWaiting: func(time.Duration) bool {
			asked++
			if asked < 3 {
				return true
			}
			finish()
			return waits
		}}.CutShort(ctx, func() { abandoned = true })
		finish()
		if abandoned == waits {
			t.Errorf("with a server that waits (%v), the calls were abandoned: %v", waits, abandoned)
		}
	}
}
