package router

import (
	"net/http"
	"testing"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

func TestATimeoutIsReportedBeforeItIsAnswered(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := entry("fn", r.listen(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	f.Timeout = time.Second
	r.publish(f)
	hung, answered := f.Instances[0].ID, make(chan answer)
	go func() { answered <- r.do("GET", byName, nil) }()
	r.await("names the instance while the call is still open", func(report *table.Report) bool {
		return len(report.Uses) == 1 && report.Uses[0].Unfit[hung] == table.TimedOut && report.Uses[0].InFlight[hung] == 1
	})
	r.publish(entry("fn"))
	r.send(table.Update{Withdrawn: []string{hung}})
	r.want(<-answered, "504 the function did not answer")
}
