package router

import (
	"fmt"
	"net/http"
	"testing"

	"fission.local/fission/internal/testutil/oidctest"
	"fission.local/fission/pkg/server/internal/router/access"
)

func TestAFunctionIsToldToBelieveOnlyATokenThatWasVerified(t *testing.T) {
	r, provider := newRig(t), oidctest.Start(t)
	r.trust(provider)
	r.publish(entry("fn", r.listen(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, request.Header[access.VerifiedHeader])
	})))
	r.want(r.bearer(provider.Login("alice")), "200 [true]")
	r.want(r.bearer("a-key"), "200 []")
	forged := []string{"X-Api-Key: a-key", "Authorization: Bearer a.b.c", access.VerifiedHeader + ": true"}
	r.want(r.do("GET", "/in", nil, forged...), "200 []")
}
