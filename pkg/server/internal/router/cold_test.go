package router

import (
	"net/http"
	"sync"
	"testing"

	"fission.local/fission/pkg/server/internal/table"
)

func TestARequestIsColdIfItWaitsForAStartAndNotIfItWaitsItsTurn(t *testing.T) {
	r, entered := newRig(t), make(chan struct{})
	finish := []chan struct{}{make(chan struct{}), make(chan struct{})}
	holdUntil := func(done chan struct{}) http.HandlerFunc {
		return func(http.ResponseWriter, *http.Request) {
			entered <- struct{}{}
			<-done
		}
	}
	first, second := r.listen(holdUntil(finish[0])), r.listen(holdUntil(finish[1]))
	publish := func(f *table.Function) {
		f.RequestsPerInstance = 1
		r.publish(f)
	}
	var calls sync.WaitGroup
	call := func(demand int) {
		calls.Go(func() { r.want(r.do("GET", byName, nil), "200") })
		r.await("it has come", func(report *table.Report) bool {
			return len(report.Uses) == 1 && report.Uses[0].Demand == demand
		})
	}

	publish(entry("fn"))
	call(1) // It finds no instance.
	publish(entry("fn", first))
	<-entered
	call(2) // It finds a busy one, and gets the next.
	call(3) // It waits as long, but the next is taken.
	publish(entry("fn", first, second))
	<-entered
	call(4) // It finds two busy ones.
	for range 2 {
		finish[1] <- struct{}{}
		<-entered
	}
	close(finish[0])
	close(finish[1])
	calls.Wait()

	r.await("counts four", func(*table.Report) bool { return r.counted().Requests == 4 })
	if cold := r.counted().ColdStarts; cold != 2 {
		t.Errorf("%d requests were cold, want 2", cold)
	}
}
