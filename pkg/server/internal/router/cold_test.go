package router

import (
	"net/http"
	"sync"
	"testing"

	"fission.local/fission/pkg/server/internal/table"
)

func TestARequestIsColdIfItWaitsForAStartAndNotIfItWaitsItsTurn(t *testing.T) {
	r, entered, finish := newRig(t), make(chan struct{}), make(chan struct{})
	hold := func(http.ResponseWriter, *http.Request) {
		entered <- struct{}{}
		<-finish
	}
	first, second := r.listen(hold), r.listen(hold)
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
	publish(entry("fn", first, second))
	<-entered
	call(3) // It finds two busy ones, and gets one of them.
	close(finish)
	<-entered
	calls.Wait()

	r.await("counts three", func(*table.Report) bool { return r.counted().Requests == 3 })
	if cold := r.counted().ColdStarts; cold != 2 {
		t.Errorf("%d requests were cold, want 2", cold)
	}
}
