package async

import (
	"net/http"
	"strings"
	"testing"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/internal/web"
)

func TestAKeyWithAnotherRequestIsRefused(t *testing.T) {
	const first = "POST /a?b HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer ann\r\nCookie: s=ann\r\n" +
		"X-Auth-Token: ann\r\nX-Fission-Full-Url: /users/7\r\nStripe-Signature: t=1\r\nContent-Length: 3\r\n\r\none"
	for _, test := range []struct {
		caller, from, to string
		direct, repeat   bool
	}{
		{repeat: true},
		{from: "t=1", to: "t=2", repeat: true},
		{from: "one", to: "two"},
		{from: "POST", to: "PUT"},
		{from: "?b", to: "?c"},
		{from: "shop", to: "bank"},
		{from: "shop", to: "SHOP:8080", repeat: true},
		{from: "shop", to: "127.0.0.1", direct: true, repeat: true},
		{from: "/users/7", to: "/users/8"},
		{from: "Bearer ann", to: "Bearer bob"},
		{from: "Authorization", to: "X-Other"},
		{from: "s=ann", to: "s=bob"},
		{from: "Token: ann", to: "Token: bob"},
		{caller: "ann", from: "Bearer ann", to: "Bearer renewed", repeat: true},
		{caller: "gateway", from: "s=ann", to: "s=bob"},
	} {
		withRig(t, limits.Limits{}, func(r *rig) {
			s := submission("hello", "")
			s.Route, s.Caller, s.IdempotencyKey, s.Request = "hook", test.caller, "order-7", []byte(first)
			if test.direct {
				s.Route = ""
			}
			id := r.accept(s)
			r.restart()
			s.ID, s.Request = NewID(), []byte(strings.Replace(first, test.from, test.to, 1))
			second, err := r.calls.Accept(s)
			refused := err != nil && web.StatusOf(err).Code == http.StatusUnprocessableEntity &&
				second.ID == "" && !strings.Contains(err.Error(), id)
			if test.repeat && second.ID != id || !test.repeat && !refused {
				t.Errorf("%+v gave %q, %v", test, second.ID, err)
			}
			r.expectAttempts("0 hello one")
		})
	}
}
