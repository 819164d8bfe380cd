package apiserver

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// teamOf has one user, whose token is "member".
func teamOf(present context.Context, user api.User) Team {
	return Team{Find: func(token string) (api.User, context.Context) {
		if token != "member" || present.Err() != nil {
			return api.User{}, nil
		}
		return user, present
	}}
}

var deployer = api.User{Name: "ci", Role: api.Deployer, Allow: []string{"team", "shop-*"}}

func TestAUserGetsNoRouteOfTheComponents(t *testing.T) {
	handler := newEcho(Tokens{Component: "component", Team: teamOf(t.Context(), api.User{Name: "ann", Role: api.Admin})})
	for _, rule := range rules() {
		got := send(handler, requestFor(rule.pattern), "member").Code
		if open := wanted(rule.pattern) == User || wanted(rule.pattern) == None; open != (got == http.StatusOK) {
			t.Errorf("%s: %d", rule.pattern, got)
		}
	}
}

func TestOnlyANamespacesOwnNameMatchesAPattern(t *testing.T) {
	everywhere := api.User{Name: "ci", Role: api.Deployer, Allow: []string{"*"}}
	for _, test := range []struct {
		user      api.User
		namespace string
		want      int
	}{
		{deployer, "team", 200}, {deployer, "shop-pr-1", 200}, {deployer, "shop", 403}, {deployer, "teams", 403},
		{deployer, "shop-*", 403}, {deployer, "shop-.>", 403}, {deployer, "shop-a/../b", 403}, {deployer, "", 403},
		{everywhere, "any", 200}, {everywhere, "fission", 403}, {everywhere, "kube-system", 403}, {everywhere, "", 403},
	} {
		handler := newEcho(Tokens{Team: teamOf(t.Context(), test.user)})
		if got := send(handler, "DELETE /v2/pods/p?namespace="+test.namespace, "member"); got.Code != test.want {
			t.Errorf("%v in %q: %d %s", test.user.Allow, test.namespace, got.Code, got.Body)
		}
	}
}

func TestWithoutConfinementOnlyAdminsWrite(t *testing.T) {
	team := teamOf(t.Context(), deployer)
	team.Unconfined = true
	handler := newEcho(Tokens{User: "root", Team: team})
	for _, rule := range rules() {
		if rule.credential != User || rule.verb == Administer || rule.scope == whole {
			continue
		}
		request := requestFor(rule.pattern) + "?namespace=team"
		got := send(handler, request, "member")
		if refused := strings.Contains(got.Body.String(), "only admins may deploy"); refused != (rule.verb == Write) {
			t.Errorf("%s: %d %s", rule.pattern, got.Code, got.Body)
		}
		if got := send(handler, request, "root"); got.Code != http.StatusOK {
			t.Errorf("%s, by root: %d %s", rule.pattern, got.Code, got.Body)
		}
	}
}

func TestARequestEndsWithItsToken(t *testing.T) {
	// None of them would end by itself, as the client neither reads nor writes.
	stuck := map[string]http.HandlerFunc{
		"waiting": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"reading": func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
		"writing": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		},
		"upgraded": func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		},
	}
	for name, handle := range stuck {
		for _, cause := range []string{"removal", "expiry"} {
			t.Run(name+"/"+cause, func(t *testing.T) {
				t.Parallel()
				present, remove := context.WithCancel(t.Context())
				defer remove()
				user, ended := deployer, make(chan error)
				find := func(string) (api.User, context.Context) {
					if cause == "expiry" {
						user.Expires = time.Now().Add(time.Second)
					}
					return user, present
				}
				server := httptest.NewServer(New(Tokens{Team: Team{Find: find}}, Routes{
					"/v2/invoke/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						if cause == "removal" {
							time.AfterFunc(50*time.Millisecond, remove)
						}
						handle(w, r)
						ended <- Revoked(r.Context())
					}),
				}))
				defer server.Close()
				conn, err := net.Dial("tcp", server.Listener.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				defer conn.Close()
				fmt.Fprint(conn, "POST /v2/invoke/team/f HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n")
				if err := <-ended; err == nil {
					t.Error("it ended while the token was good")
				}
			})
		}
	}
}

func TestTheDoorRecordsWhatSucceeds(t *testing.T) {
	var recorded []api.HistoryEntry
	team := teamOf(t.Context(), deployer)
	team.Record = func(entries ...api.HistoryEntry) error {
		recorded = append(recorded, entries...)
		return nil
	}
	handler := New(Tokens{Team: team}, Routes{
		"DELETE /v2/topics/{topic}": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.PathValue("topic") == "absent" {
				http.NotFound(w, r)
			}
		}),
	})
	for _, target := range []string{"absent?namespace=team", "orders?namespace=other", "orders?namespace=team"} {
		request := httptest.NewRequest(http.MethodDelete, "/v2/topics/"+target, nil)
		request.Header.Set(api.TokenHeader, "member")
		request.Header.Set(api.CommandHeader, "topic+delete%0A%1B[2J")
		handler.ServeHTTP(httptest.NewRecorder(), request)
	}
	if len(recorded) != 1 || recorded[0].Author != (api.Author{User: "ci", Command: "topic delete??[2J"}) ||
		recorded[0].Namespace != "team" || !slices.Equal(recorded[0].Changes, []string{"deleted topic orders"}) {
		t.Errorf("got %+v", recorded)
	}
}
