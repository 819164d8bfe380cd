package api

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Access says who may call a route, and how often. With both API keys and an issuer, either credential is enough.
type Access struct {
	// APIKeys names a Secret in which each key names a caller, and its value is that caller's API key.
	APIKeys string `json:"apiKeys,omitempty"`
	// OIDCIssuer is the URL of the OpenID Connect provider whose bearer tokens are accepted.
	OIDCIssuer string `json:"oidcIssuer,omitempty"`
	// OIDCAudience must be in a token's "aud" claim.
	OIDCAudience string `json:"oidcAudience,omitempty"`
	// RateLimit is such as "10/s", "600/m" or "1000/h". It holds for each caller if
	// callers are identified, and otherwise for the whole route.
	RateLimit string `json:"rateLimit,omitempty"`
}

// ProtectedMarker is the value of UnreadableAnnotation on a route that has Access. Releases from before
// Access would ignore that field and serve the route to anybody; the annotation makes them refuse it.
const ProtectedMarker = "a route checks its callers, which needs a newer release of Fission"

// Protected reports whether a route has Access, or had it until an older release rewrote the route.
func (t *HTTPTrigger) Protected() bool { return t.Spec.Access != Access{} || isMarked(t) }

func isMarked(obj Object) bool { return obj.GetAnnotations()[UnreadableAnnotation] == ProtectedMarker }

// SetAccess changes a route's Access. The zero value opens the route to anybody.
func (t *HTTPTrigger) SetAccess(access Access) {
	unmark(t)
	t.Spec.Access = access
}

func unmark(obj Object) {
	if isMarked(obj) {
		delete(obj.GetAnnotations(), UnreadableAnnotation)
	}
}

func (t *HTTPTrigger) markIfProtected() {
	if t.Protected() && !metav1.HasAnnotation(t.ObjectMeta, UnreadableAnnotation) {
		metav1.SetMetaDataAnnotation(&t.ObjectMeta, UnreadableAnnotation, ProtectedMarker)
	}
}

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

func (t *HTTPTrigger) validateAccess(path *field.Path) (problems field.ErrorList) {
	a := t.Spec.Access
	if a == (Access{}) && isMarked(t) {
		return field.ErrorList{field.Required(path, "the route checked its callers, and an older release may have "+
			"dropped that; set the checks again, or open the route with --api-keys - or by removing the annotation "+
			UnreadableAnnotation)}
	}
	if a.APIKeys != "" {
		problems = validateDottedName(path.Child("apiKeys"), a.APIKeys)
	}
	issuer, err := url.Parse(a.OIDCIssuer)
	plain := err == nil && (issuer.Scheme == "https" || issuer.Scheme == "http") && issuer.Hostname() != "" &&
		issuer.User == nil && !strings.ContainsAny(a.OIDCIssuer, "?# ")
	requests, _ := a.Rate()
	return slices.Concat(problems,
		check(plain || a.OIDCIssuer == "", path.Child("oidcIssuer"), field.OmitValueType{},
			`must be a URL with no password or query, such as "https://accounts.example.com"`),
		check(a.OIDCIssuer == "" || a.OIDCAudience != "", path.Child("oidcAudience"), a.OIDCAudience,
			"an issuer needs an audience, or tokens that it made for other services would pass"),
		check(a.OIDCIssuer != "" || a.OIDCAudience == "", path.Child("oidcIssuer"), "", "an audience needs an issuer"),
		check(requests > 0 || a.RateLimit == "", path.Child("rateLimit"), a.RateLimit,
			`write a whole number of requests for each second, minute or hour, as in "10/s", "600/m" or "1000/h"`))
}
