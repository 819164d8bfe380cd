package api

import (
	"encoding/json"
	"testing"
)

func TestStoredRoutesAreAsClosedAsTheyWere(t *testing.T) {
	read := func(name, annotations, access string) *HTTPTrigger {
		route := &HTTPTrigger{}
		text := `{"metadata": {"name": "` + name + `", "annotations": {` + annotations + `}},
			"spec": {"prefix": "/", "functionref": {"name": "shop"}, "access": {` + access + `}}}`
		if err := json.Unmarshal([]byte(text), route); err != nil {
			t.Fatal(err)
		}
		Default(route)
		return route
	}
	const marker = `"fission.io/unreadable": "a route checks its callers, which needs a newer release of Fission"`
	if route := read("shop-url", marker, `"apiKeys": "callers"`); Validate(route) != nil || len(route.Annotations) > 0 {
		t.Errorf("a protected route is read as %+v: %v", route, Validate(route))
	}
	if route := read("shop-url", marker, ""); Validate(route) == nil || !route.Protected() {
		t.Errorf("a route that has lost its checks is read as %+v", route)
	}
	if route := read("shop-dev", `"fission.io/made-for": "shop"`, ""); !route.Spec.Access.Inherit {
		t.Errorf("dev's route is read as %+v", route)
	}
}

func TestIssuersThatLetStrangersInAreNamed(t *testing.T) {
	for issuer, safe := range map[string]bool{
		"https://accounts.example.com": true, "http://127.0.0.1:8080/oidc": true, "http://dex:5556": true,
		"http://keycloak.auth.svc/realms/a": true, "http://[::1]": true, "http://issuer.example.com": false,
		"http://10.0.0.1": false, "http://[fd00::1]": false, "https://Accounts.Google.com.": false,
		"https://login.microsoftonline.com/tenant/v2.0": false, "https://token.actions.githubusercontent.com": false,
	} {
		if err := (Access{OIDCIssuer: issuer}).CheckIssuer(); (err == nil) != safe {
			t.Errorf("%s: %v", issuer, err)
		}
	}
	for _, access := range []Access{
		{Public: true}, {OIDCSubjects: []string{"1"}}, {OIDCClaims: map[string][]string{"hd": {"example.com"}}},
	} {
		access.OIDCIssuer = "https://accounts.google.com"
		if err := access.CheckIssuer(); err != nil {
			t.Errorf("%+v: %v", access, err)
		}
	}
}
