package router

import (
	"fmt"
	"net/http"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/web"
)

func TestACallForOneRevisionReachesNoOther(t *testing.T) {
	r := newRig(t)
	hello := entry("hello", r.listen(func(http.ResponseWriter, *http.Request) {}))
	hello.Revision = 2
	r.publish(hello)
	internal, transport := web.Peer{URL: "http://router", Token: token}, web.Direct{Handler: r.Internal(token)}
	for revision, want := range map[string]string{"1": "412 true", "2": "200 "} {
		request, err := internal.NewRequest(t.Context(), http.MethodGet, "/fission-function/default/hello", http.NoBody)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set(trigger.RevisionHeader, revision)
		response, err := transport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		r.want(fmt.Sprint(response.StatusCode, " ", response.Header.Get(api.UnsentHeader)), want)
	}
}
