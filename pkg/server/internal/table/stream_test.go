package table

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

func TestOnlyRoutersOfThisProtocolOrLaterAreFed(t *testing.T) {
	executor := httptest.NewServer(web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		_, stream, err := Accept(w, r)
		if err == nil {
			stream.Close()
		}
		return err
	}))
	defer executor.Close()
	for query, want := range map[string]int{
		"":                                    http.StatusUpgradeRequired,
		"access=1":                            http.StatusUpgradeRequired,
		fmt.Sprint("access=", api.Protocol):   http.StatusSwitchingProtocols,
		fmt.Sprint("access=", api.Protocol+1): http.StatusSwitchingProtocols,
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, executor.URL+"?"+query, nil)
		request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"fission-table/1"}}
		response, err := web.Transport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%q: got %s, want %d", query, response.Status, want)
		}
	}
}

// An upgrade replaces the routers first, so the executor of ad38312 must give them its whole table.
func TestARouterAsksAsTheReleasedExecutorExpects(t *testing.T) {
	var asked *http.Request
	executor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked = r }))
	_, _ = Dial(t.Context(), web.Peer{URL: executor.URL}, "one")
	executor.Close()
	query := asked.URL.Query()
	if asked.URL.Path != "/v1/table" || asked.Header.Get("Upgrade") != "fission-table/1" || !query.Has("access") ||
		query.Get("router") != "one" {
		t.Errorf("it asked for %s with %v", asked.URL, asked.Header)
	}
}
