package executor

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/table"
)

// accessOf is what routers check for a valid route, or nil. The cause says why callers are refused who should pass.
func (rs *routes) accessOf(route *api.HTTPTrigger) (checks *table.Access, why *rollout.Cause) {
	spec := route.Spec.Access
	authenticate := spec.NeedsCredential()
	if !authenticate && rs.login != nil && rs.login.Digest == "" {
		why = rollout.Causef("LoginSecretMissing", "every call is refused until secret %q in namespace %q, which "+
			"--router-login names, has a username and a password", rs.loginSecret.Name, rs.loginSecret.Namespace)
	}
	if !route.Protected() {
		return nil, why
	}
	checks = &table.Access{Authenticate: authenticate}
	checks.Rate.Requests, checks.Rate.Per = spec.Rate()
	if spec.OIDCIssuer != "" {
		why = rs.addIssuer(checks, spec)
	}
	if spec.APIKeys == "" {
		return checks, why
	}
	secret := store.Get[*corev1.Secret](rs.cache, route.Namespace, spec.APIKeys)
	if secret == nil {
		return checks, rollout.Causef("SecretMissing", "secret %q does not exist; every API key is refused until it does",
			spec.APIKeys)
	}
	var unusable []string
	if checks.Keys, unusable = access.Keys(secret); len(unusable) > 0 {
		why = rollout.Causef("KeysUnusable", "secret %q has API keys that are empty, shared, longer than 1024 bytes or "+
			"not one line of text, so these callers are refused: %s", spec.APIKeys,
			strings.Join(unusable[:min(len(unusable), 20)], ", "))
	} else if len(checks.Keys) == 0 {
		why = rollout.Causef("KeysUnusable", "secret %q has no API keys", spec.APIKeys)
	}
	return checks, why
}

// addIssuer has routers take a route's tokens, unless strangers could make them.
func (rs *routes) addIssuer(checks *table.Access, spec api.Access) *rollout.Cause {
	if err := spec.CheckIssuer(); err != nil {
		return rollout.Causef("IssuerUnsafe", "every token is refused, as %v", err)
	}
	checks.Issuer, checks.Audience = spec.OIDCIssuer, spec.OIDCAudience
	checks.Subjects, checks.Claims = spec.OIDCSubjects, spec.OIDCClaims
	switch problem, tried := rs.issuers[spec.OIDCIssuer]; {
	case !tried:
		return rollout.Causef("IssuerPending", "the keys of the issuer %s are being fetched", spec.OIDCIssuer)
	case problem != "":
		return rollout.Causef("IssuerUnreachable", "cannot get the keys of the issuer %s: %s", spec.OIDCIssuer, problem)
	}
	return nil
}

// setIssuers takes in what all the routers have reported of issuers. One router's problem is the route's.
func (rs *routes) setIssuers(routers map[string]*router) {
	issuers := map[string]string{}
	for _, r := range routers {
		for url, problem := range r.issuers {
			issuers[url] = max(issuers[url], problem)
		}
	}
	if maps.Equal(rs.issuers, issuers) {
		return
	}
	rs.issuers = issuers
	for key, route := range rs.known {
		if route.object.Spec.Access.OIDCIssuer != "" {
			rs.touch(key)
		}
	}
}

// readLogin brings the account of the router's login up to date, and reports whether it has changed.
func (rs *routes) readLogin() (changed bool) {
	if rs.loginSecret.Name == "" {
		return false
	}
	login := access.Account(store.Get[*corev1.Secret](rs.cache, rs.loginSecret.Namespace, rs.loginSecret.Name))
	if rs.login != nil && *rs.login == login {
		return false
	}
	rs.login = &login
	for key := range rs.known {
		rs.touch(key)
	}
	return true
}
