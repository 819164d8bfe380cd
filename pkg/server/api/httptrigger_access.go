package api

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Access says who may call a route, and how often. With both API keys and an issuer, either credential is enough.
// +kubebuilder:object:generate=true
type Access struct {
	// APIKeys names a Secret in which each key names a caller, and its value is that caller's API key.
	APIKeys string `json:"apiKeys,omitempty"`
	// OIDCIssuer is the URL of the OpenID Connect provider whose bearer tokens are accepted.
	OIDCIssuer string `json:"oidcIssuer,omitempty"`
	// OIDCAudience must be in a token's "aud" claim.
	OIDCAudience string `json:"oidcAudience,omitempty"`
	// OIDCSubjects, if any, must include a token's subject. One that ends in "*" stands for all that begin with the rest.
	OIDCSubjects []string `json:"oidcSubjects,omitempty"`
	// OIDCClaims names claims that a token must have, each with one of the values, which are read as OIDCSubjects is.
	OIDCClaims map[string][]string `json:"oidcClaims,omitempty"`
	// RateLimit is such as "10/s", "600/m" or "1000/h". It holds for each caller if
	// callers are identified, and otherwise for the whole route.
	RateLimit string `json:"rateLimit,omitempty"`
	// Public says that the route is meant to be open: to anybody or, with an issuer, to anybody who has its token.
	Public bool `json:"public,omitempty"`
	// Inherit gives the route the checks of its function's other routes, whatever those are at the time.
	Inherit bool `json:"inherit,omitempty"`
}

// NeedsCredential reports whether callers must have a key or a token.
func (a Access) NeedsCredential() bool { return a.APIKeys != "" || a.OIDCIssuer != "" }

// Unstated reports whether a route is open only because nothing says who may call it.
func (a Access) Unstated() bool { return !a.NeedsCredential() && !a.Public && !a.Inherit }

// Rate reads RateLimit. Requests is zero if there is no valid limit.
func (a Access) Rate() (requests int, per time.Duration) {
	count, unit, _ := strings.Cut(a.RateLimit, "/")
	per = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}[strings.ToLower(unit)]
	number, err := strconv.ParseInt(count, 10, 32)
	if err != nil || number < 1 || per == 0 {
		return 0, 0
	}
	return int(number), per
}

// storedMarker is a value of UnreadableAnnotation that stored objects may have. It says that a route had checks.
const storedMarker = "a route checks its callers, which needs a newer release of Fission"

func hasStoredMarker(obj Object) bool {
	return obj.GetAnnotations()[UnreadableAnnotation] == storedMarker
}

// Protected reports whether a route has checks, or has lost those that it had and so is invalid.
func (t *HTTPTrigger) Protected() bool {
	access := t.Spec.Access
	return access.NeedsCredential() || access.RateLimit != "" || hasStoredMarker(t)
}

// DevRouteName is that of the route by which "fission dev" serves a function under a path.
func DevRouteName(function string) string { return function[:min(len(function), 59)] + "-dev" }

// migrateAccess brings a route that was stored without Public and Inherit to what it means now.
func (t *HTTPTrigger) migrateAccess() {
	access := &t.Spec.Access
	if hasStoredMarker(t) && (!access.Unstated() || access.RateLimit != "") {
		delete(t.Annotations, UnreadableAnnotation)
	}
	if owner := t.Annotations[OwnerAnnotation]; owner != "" && t.Name == DevRouteName(owner) && access.Unstated() {
		access.Inherit = true
	}
}

func (a Access) validate(path *field.Path) (problems field.ErrorList) {
	if a.APIKeys != "" {
		problems = validateDottedName(path.Child("apiKeys"), a.APIKeys)
	}
	requests, _ := a.Rate()
	return slices.Concat(problems, a.validateIssuer(path),
		check(requests > 0 || a.RateLimit == "", path.Child("rateLimit"), a.RateLimit,
			`write a whole number of requests for each second, minute or hour, as in "10/s", "600/m" or "1000/h"`),
		check(!a.Public || a.APIKeys == "" || a.OIDCIssuer != "", path.Child("public"), a.Public,
			"a route with API keys is not open to anybody"),
		check(!a.Inherit || !a.Public && !a.NeedsCredential(), path.Child("inherit"), a.Inherit,
			"the route says for itself who may call it"))
}

func (a Access) validateIssuer(path *field.Path) field.ErrorList {
	if a.OIDCIssuer == "" {
		narrowed := a.OIDCAudience != "" || len(a.OIDCSubjects) > 0 || len(a.OIDCClaims) > 0
		return check(!narrowed, path.Child("oidcIssuer"), "", "an audience, a subject or a claim needs an issuer")
	}
	issuer, err := url.Parse(a.OIDCIssuer)
	plain := err == nil && (issuer.Scheme == "https" || issuer.Scheme == "http") && issuer.Hostname() != "" &&
		issuer.User == nil && !strings.ContainsAny(a.OIDCIssuer, "?# ")
	problems := slices.Concat(
		check(plain, path.Child("oidcIssuer"), field.OmitValueType{},
			`must be a URL with no password or query, such as "https://accounts.example.com"`),
		check(a.OIDCAudience != "", path.Child("oidcAudience"), a.OIDCAudience,
			"an issuer needs an audience, or tokens that it made for other services would pass"),
		check(!slices.ContainsFunc(a.OIDCSubjects, narrowsNothing), path.Child("oidcSubjects"), a.OIDCSubjects,
			`a subject is neither empty nor only "*"`))
	for _, name := range slices.Sorted(maps.Keys(a.OIDCClaims)) {
		values := a.OIDCClaims[name]
		problems = append(problems, check(name != "" && len(values) > 0 && !slices.ContainsFunc(values, narrowsNothing),
			path.Child("oidcClaims"), name, `a claim needs a name, and a value that is neither empty nor only "*"`)...)
	}
	return problems
}

func narrowsNothing(value string) bool { return value == "" || value == "*" }
