package apiserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/web"
)

// newEcho has a handler for every rule, which answers with its pattern and with what the request was admitted to.
func newEcho(tokens Tokens) http.Handler {
	routes := Routes{}
	for _, rule := range rules() {
		routes[rule.pattern] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			access := AccessOf(r.Context())
			w.Header().Set("Caller", string(access.Caller))
			fmt.Fprintf(w, "%s: %s in %q", rule.pattern, access.Verb, access.Namespace)
		})
	}
	return New(tokens, routes)
}

func send(handler http.Handler, line, token string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	request, answer := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	request.Header.Set(api.TokenHeader, token)
	handler.ServeHTTP(answer, request)
	return answer
}

// requestFor is a method and a path that match a pattern, in the namespace "team".
func requestFor(pattern string) string {
	if strings.HasPrefix(pattern, "/") {
		return "POST " + pattern + "team/x"
	}
	return regexp.MustCompile(`{\w+}`).ReplaceAllString(pattern, "team")
}

func linkQuery(token string) string {
	_, query, _ := strings.Cut(archive.Link(web.Peer{Token: token}, api.StoredArchive("id")), "?")
	return "&" + query
}

// wanted is written apart from the rules, so that a rule which names the wrong credential fails.
func wanted(pattern string) Credential {
	switch {
	case strings.Contains(pattern, "/v2/"), strings.HasPrefix(pattern, "/proxy/"):
		return User
	case strings.HasPrefix(pattern, "POST /publish/"):
		return Function
	case strings.HasPrefix(pattern, "POST /workflows/"):
		return Workflow
	case pattern == "GET "+archive.LinkPath:
		return Link
	case pattern == "GET /healthz", pattern == "/v1/state": // The handler of the second checks a token of its own.
		return None
	}
	return Component
}

func TestEveryRouteRefusesAMissingOrWrongCredential(t *testing.T) {
	handler := newEcho(Tokens{User: "user", Component: "component"})
	for _, rule := range rules() {
		for _, caller := range []struct {
			name, token, query string
			is                 Credential
		}{
			{"nobody", "", "", None},
			{"a guess", "guess", "", None},
			{"a user", "user", "", User},
			{"a component", "component", "", Component},
			{"a function", FunctionToken("component", "team"), "", Function},
			{"another namespace's function", FunctionToken("component", "other"), "", None},
			{"a function that starts runs", WorkflowToken("component", "team"), "", Workflow},
			{"one that does so in another namespace", WorkflowToken("component", "other"), "", None},
			{"a link", "", linkQuery("component"), Link},
			{"another installation's link", "", linkQuery("guess"), None},
			{"a link to another archive", "", "&url=other" + linkQuery("component"), None},
		} {
			got := send(handler, requestFor(rule.pattern)+"?namespace=team"+caller.query, caller.token)
			want, reached := wanted(rule.pattern), strings.HasPrefix(got.Body.String(), rule.pattern+": ")
			right := got.Code == http.StatusUnauthorized && !reached
			if want == None || want == caller.is {
				right = reached && (want == None || got.Header().Get("Caller") == string(want))
			}
			if !right {
				t.Errorf("%s, by %s: %d %s", rule.pattern, caller.name, got.Code, got.Body)
			}
		}
	}
}

func TestEmptyTokensAdmitNobody(t *testing.T) {
	handler := newEcho(Tokens{})
	for _, rule := range rules() {
		for _, token := range []string{"", FunctionToken("", "team")} {
			got := send(handler, requestFor(rule.pattern)+"?"+linkQuery(""), token)
			if got.Code != http.StatusUnauthorized && wanted(rule.pattern) != None {
				t.Errorf("%s: %d", rule.pattern, got.Code)
			}
		}
	}
}

func TestAHandlerLearnsTheVerbAndTheNamespace(t *testing.T) {
	handler := newEcho(Tokens{User: "user"})
	for request, want := range map[string]string{
		"GET /v2/secrets":                        `GET /v2/secrets: read in ""`,
		"GET /v2/secrets/key":                    `GET /v2/secrets/{name}: read secrets in "default"`,
		"DELETE /v2/functions/f?namespace=team":  `DELETE /v2/functions/{name}: write in "team"`,
		"PUT /v2/functions/f?namespace=team":     `PUT /v2/functions/{name}: write in ""`,
		"GET /v2/invoke/team/f//../?namespace=x": `/v2/invoke/: call functions in "team"`,
	} {
		if got := send(handler, request, "user").Body.String(); got != want {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
}

// The cases themselves run in test/e2e, against both backends.
func TestEveryRouteForUsersHasACaseInTheTableOfRoles(t *testing.T) {
	const file = "../../../../test/e2e/testdata/roles.txt"
	table, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var cases []string
	for line := range strings.Lines(string(table)) {
		pattern, _, _ := strings.Cut(line, "|")
		for _, kind := range api.Kinds() {
			cases = append(cases, strings.Replace(strings.TrimSpace(pattern), "$KIND", kind.Path(), 1))
		}
	}
	for _, rule := range rules() {
		if rule.credential == User && !slices.Contains(cases, rule.pattern) {
			t.Errorf("%s has no case in %s", rule.pattern, file)
		}
	}
}

func TestOnlyAUserLearnsThatThereIsNoSuchRoute(t *testing.T) {
	handler := newEcho(Tokens{User: "user", Component: "component"})
	for request, want := range map[string]int{"GET /v2/absent": 404, "PATCH /v2/info": 405, "GET /internal/logs": 405} {
		for token, want := range map[string]int{"user": want, "component": 401, "": 401} {
			if got := send(handler, request, token).Code; got != want {
				t.Errorf("%s with %q: got %d, want %d", request, token, got, want)
			}
		}
	}
}

func TestARouteWithNoRuleIsRefused(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, `"GET /v2/new" has no rule`) {
			t.Errorf("got %s", cause)
		}
	}()
	New(Tokens{}, Routes{"GET /v2/new": http.NotFoundHandler()})
}
