package executor

import (
	"reflect"
	"testing"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/table"
)

func TestRequestsFromBeforeAFunctionCameBackStillCount(t *testing.T) {
	key := table.Key{Namespace: "default", Name: "fn"}
	unfit := map[string]table.Fault{"old": table.TimedOut}
	uses := usesByFunction(&table.Report{Uses: []table.Use{
		{Function: key, Demand: 1, Peak: 1, InFlight: map[string]int{"old": 1}, Unfit: unfit},
		{Function: key, Demand: 2, Peak: 3},
	}})
	want := table.Use{Function: key, Demand: 3, Peak: 4, InFlight: map[string]int{"old": 1}, Unfit: unfit}
	if got := uses[driver.Key(key)]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
