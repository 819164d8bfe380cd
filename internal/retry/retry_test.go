package retry

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesGrowUntilTheTimeoutGivesTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var times []time.Duration
		attempt := func(context.Context) error {
			times = append(times, time.Since(began))
			return fmt.Errorf("%v", times)
		}
		err := For(t.Context(), 200*time.Millisecond, 700*time.Millisecond, attempt)
		if got := fmt.Sprint(err); got != "[0s 50ms 150ms 350ms 550ms]" {
			t.Errorf("got %s", got)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := For(ctx, time.Second, time.Hour, attempt); !errors.Is(err, context.Canceled) {
			t.Errorf("after a cancellation: %v", err)
		}
	})
}
