package router

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

func TestEqualKeysGoToOneInstanceForAsLongAsThatIsThere(t *testing.T) {
	r := newRig(t)
	var servers []*httptest.Server
	for i := range 3 {
		servers = append(servers, r.listen(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, i) }))
	}
	r.send(table.Update{Functions: []*table.Function{entry("f")}, Routes: []*table.Route{routeTo("f", "GET /f")}})
	publish := func(source api.StickySource, servers ...*httptest.Server) {
		f := entry("f", servers...)
		f.Sticky = api.Sticky{Source: source, Name: "user"}
		r.publish(f)
	}
	publish(api.StickyHeader, servers...)
	const users = 90
	homes, shares := map[int]string{}, map[string]int{}
	for user := range users {
		homes[user] = r.do("GET", "/f", nil, fmt.Sprint("User: ", user)).body
		shares[homes[user]]++
	}
	if len(shares) != len(servers) {
		t.Errorf("the keys are shared out as %v", shares)
	}
	publish(api.StickyQuery, servers[1], servers[0])
	for user := range users {
		got := r.do("GET", fmt.Sprint("/f?a=b&user=", user), nil).body
		if got != homes[user] && homes[user] != "2" {
			t.Errorf("user %d has moved from %s to %s", user, homes[user], got)
		}
	}
	if first := r.do("GET", "/f", nil).body; r.do("GET", "/f", nil).body == first {
		t.Error("requests without a key do not take turns")
	}
}

func TestAKeyWhoseInstanceIsFullGoesToItsSecondChoice(t *testing.T) {
	f := &function{entry: &table.Function{RequestsPerInstance: 1}, instances: []*instance{{id: "a"}, {id: "b"}}}
	first := f.stickiest("key")
	first.inFlight++
	second := f.stickiest("key")
	if second == nil || second == first {
		t.Fatalf("got %v", second)
	}
	second.fault = table.Unreachable
	if third := f.stickiest("key"); third != nil {
		t.Errorf("got %v", third.id)
	}
}
