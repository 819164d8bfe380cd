package project

import (
	"testing"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

func TestAnAppGetsAHostOnlyWhereThatNeedsNoDNS(t *testing.T) {
	for status, want := range map[*local.Status]string{
		{Driver: local.Embedded, RouterURL: "http://127.0.0.1:31314"}: "http://shop.localhost:31314",
		{Driver: local.Kind, RouterURL: "http://[::1]:8080"}:          "http://shop.localhost:8080",
		{Driver: local.Kind, RouterURL: "http://192.0.2.1:8080"}:      "http://192.0.2.1:8080/shop",
		{Driver: local.Installed, RouterURL: "http://127.0.0.1:8080"}: "http://127.0.0.1:8080/shop",
		{Driver: local.Installed}:                                     "/shop",
		{Driver: local.Embedded, Server: "http://example.com"}:        "/shop",
	} {
		router, route := routerOf(*status, api.ServerInfo{}), &api.HTTPTriggerSpec{}
		router.defaultAddress("shop").applyTo(route)
		if got := router.URL(route); got != want {
			t.Errorf("%+v: got %s, want %s", *status, got, want)
		}
	}
}
