package agent

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoadsTakeTurnsInOrderAndASlowOneHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, began := make(turns, 1), time.Now()
		starts := make([]time.Duration, 4)
		for i, takes := range []time.Duration{time.Millisecond, time.Minute, time.Millisecond, time.Millisecond} {
			go func() {
				defer queue.take(t.Context())()
				starts[i] = time.Since(began)
				time.Sleep(takes)
			}()
			synctest.Wait()
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		want := []time.Duration{0, time.Millisecond, maxTurn + time.Millisecond, maxTurn + 2*time.Millisecond}
		if !slices.Equal(starts, want) || len(queue) != 0 {
			t.Errorf("they started after %v, want %v; %d turns are still taken", starts, want, len(queue))
		}
	})
}
