package workload

import (
	"slices"
	"testing"
	"time"
)

func TestFailedStartsBackOffUpToALimit(t *testing.T) {
	var backoff Backoff
	var got []int64
	now := time.Now()
	for range 8 {
		got = append(got, backoff.Failed(now).Milliseconds())
	}
	if want := []int64{250, 500, 1000, 2000, 4000, 8000, 10000, 10000}; !slices.Equal(got, want) {
		t.Errorf("the delays are %v ms, want %v", got, want)
	}
	if wait := backoff.RetryAt.Sub(now); wait != 10*time.Second {
		t.Errorf("the next start is in %s", wait)
	}
}

func TestOnlyEarlyDeathsInARowBackOff(t *testing.T) {
	var backoff Backoff
	now := time.Now()
	for n, death := range []struct{ age, delay time.Duration }{
		{time.Second, 0}, {time.Second, 0}, {time.Second, 250 * time.Millisecond}, {time.Second, 500 * time.Millisecond},
		{time.Minute, 0}, {time.Second, 0}, {time.Second, 250 * time.Millisecond},
	} {
		delay := backoff.Crashed(now.Add(-death.age), now)
		if delay != death.delay || backoff.CrashLoop() != (delay > 0) {
			t.Errorf("death %d: a delay of %s, want %s; crash loop: %t", n+1, delay, death.delay, backoff.CrashLoop())
		}
	}
}
