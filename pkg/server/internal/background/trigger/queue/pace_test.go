package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOutageOfHoursLetsThroughAboutAMessageAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowed := false
		p := newPace(func(now bool) { slowed = now })
		outage, end := context.WithTimeout(t.Context(), 4*time.Hour)
		defer end()
		tried := 0
		for ; p.admit(outage); tried++ {
			p.fail()
		}
		if tried < 4*60 || tried > 400 || !slowed {
			t.Errorf("%d messages were tried, and slowed is %v", tried, slowed)
		}
		began := time.Now()
		time.AfterFunc(time.Second, p.reset)
		first := p.admit(t.Context())
		second := p.admit(t.Context())
		if !first || !second || time.Since(began) != time.Second || slowed {
			t.Errorf("after a success, messages waited for %s, and slowed is %v", time.Since(began), slowed)
		}
	})
}
