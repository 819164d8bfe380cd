package http1

import (
	"net"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type recorder struct {
	net.Conn
	deadline time.Time
	changes  int
}

func (r *recorder) SetReadDeadline(deadline time.Time) error {
	r.deadline, r.changes = deadline, r.changes+1
	return nil
}

func TestADeadlineIsNeverEarlyAndOnlyALittleLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		inner, now := &recorder{}, time.Now()
		conn := &Conn{Conn: inner}
		for range 20 {
			wait := rapid.SampledFrom([]time.Duration{0, -time.Second, time.Second, time.Minute, time.Hour}).Draw(t, "wait")
			var wanted time.Time
			if wait != 0 {
				wait += time.Duration(rapid.IntRange(0, 900).Draw(t, "more")) * time.Millisecond
				wanted = now.Add(wait)
			}
			_ = conn.SetReadDeadline(wanted)
			if late := inner.deadline.Sub(wanted); late < 0 || late > min(max(wait, 0)/100, maxSlack) {
				t.Fatalf("a deadline in %s is %s late", wait, late)
			}
		}
	})
}

func TestADeadlineThatCreepsForwardIsSetOnce(t *testing.T) {
	inner, first := &recorder{}, time.Now().Add(time.Hour)
	conn := &Conn{Conn: inner}
	for step := range 100 {
		_ = conn.SetReadDeadline(first.Add(time.Duration(step) * time.Millisecond))
	}
	if inner.changes != 1 {
		t.Errorf("it was set %d times", inner.changes)
	}
}
