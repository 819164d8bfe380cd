package executor

import (
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

// traffic is a function's recent calls. Only the seconds in which there were some take room.
type traffic struct {
	seconds       []*second // Oldest first.
	lastFailure   string
	lastFailureAt time.Time
}

type second struct {
	unix                   int64
	requests, errors, cold int64
	latencies              table.Latencies
}

func (t *traffic) at(now time.Time) *second {
	t.seconds = slices.DeleteFunc(t.seconds, func(s *second) bool { return s.unix < now.Unix()-api.TrafficSeconds })
	if len(t.seconds) == 0 || t.seconds[len(t.seconds)-1].unix < now.Unix() {
		t.seconds = append(t.seconds, &second{unix: now.Unix(), latencies: table.Latencies{}})
	}
	return t.seconds[len(t.seconds)-1]
}

func (t *traffic) addCalls(calls api.Calls, now time.Time) {
	s := t.at(now)
	s.requests, s.errors, s.cold = s.requests+calls.Requests, s.errors+calls.ServerErrors, s.cold+calls.ColdStarts
}

func (t *traffic) addTiming(timing table.Timing, now time.Time) {
	t.at(now).latencies.Merge(timing.Latencies)
	if timing.LastFailure != "" {
		t.lastFailure, t.lastFailureAt = timing.LastFailure, now
	}
}

// summary leaves the present second, which is not over, out of the history and the rate.
func (t *traffic) summary(now time.Time) api.Traffic {
	const rateSeconds = 5
	sum, latencies := api.Traffic{
		LastFailure: t.lastFailure, LastFailureAt: t.lastFailureAt,
		RequestHistory: make([]int64, api.TrafficSeconds), ErrorHistory: make([]int64, api.TrafficSeconds),
	}, table.Latencies{}
	for _, s := range t.seconds {
		age := now.Unix() - s.unix
		if age > api.TrafficSeconds {
			continue
		}
		sum.Requests, sum.Errors, sum.ColdStarts = sum.Requests+s.requests, sum.Errors+s.errors, sum.ColdStarts+s.cold
		latencies.Merge(s.latencies)
		if age > 0 {
			sum.RequestHistory[api.TrafficSeconds-age], sum.ErrorHistory[api.TrafficSeconds-age] = s.requests, s.errors
		}
		if age > 0 && age <= rateSeconds {
			sum.Rate += float64(s.requests) / rateSeconds
		}
	}
	sum.P50, sum.P95, sum.P99 = latencies.Percentile(50), latencies.Percentile(95), latencies.Percentile(99)
	return sum
}

// Traffic summarises the functions of a namespace, or of all if it is "", that have been called.
func (e *Executor) Traffic(namespace string) ([]api.Traffic, error) {
	all, now := []api.Traffic{}, time.Now()
	err := e.loop.do(func() {
		for key, f := range e.functions.byKey {
			if len(f.traffic.seconds) > 0 && (namespace == "" || namespace == key.Namespace) {
				sum := f.traffic.summary(now)
				sum.Namespace, sum.Function = key.Namespace, key.Name
				all = append(all, sum)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}
