package access

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"fission.local/fission/pkg/server/internal/table"
)

// maxCallers bounds the callers of one route that are counted apart. Any more share one allowance.
const maxCallers = 50_000

// limiter has a token bucket for each caller. Nil limits nothing.
type limiter struct {
	rate table.Rate

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	latest  time.Time
	swept   time.Time
}

func newLimiter(limit table.Rate) *limiter {
	if limit.Requests == 0 {
		return nil
	}
	return &limiter{rate: limit, buckets: map[string]*rate.Limiter{}}
}

func (l *limiter) take(caller string, now time.Time) *Refusal {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Before(l.latest) { // A bucket that is given an earlier time refills twice for the difference.
		now = l.latest
	}
	l.latest = now
	bucket := l.bucket(caller, now)
	if bucket.AllowN(now, 1) {
		return nil
	}
	unit := map[time.Duration]string{time.Second: "second", time.Minute: "minute", time.Hour: "hour"}[l.rate.Per]
	return &Refusal{
		Status:     http.StatusTooManyRequests,
		Message:    fmt.Sprintf("the rate limit is %d for each %s (--rate-limit)", l.rate.Requests, unit),
		RetryAfter: time.Duration((1 - bucket.TokensAt(now)) / float64(bucket.Limit()) * float64(time.Second)),
	}
}

func (l *limiter) bucket(caller string, now time.Time) *rate.Limiter {
	if now.Sub(l.swept) > time.Minute { // A full bucket is the same as none.
		l.swept = now
		maps.DeleteFunc(l.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(b.Burst()) })
	}
	if l.buckets[caller] == nil && len(l.buckets) >= maxCallers {
		caller = ""
	}
	if l.buckets[caller] == nil {
		l.buckets[caller] = rate.NewLimiter(rate.Limit(float64(l.rate.Requests)/l.rate.Per.Seconds()), l.rate.Requests)
	}
	return l.buckets[caller]
}
