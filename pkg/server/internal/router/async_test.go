package router

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

// storeCalls gives the router a real store of calls, which runs them through it.
func (r *rig) storeCalls(t *testing.T, transport http.RoundTripper) {
	host := triggertest.NewHost(t, nil)
	host.Router = trigger.Router{Peer: web.Peer{URL: r.internal.URL, Token: token}, Transport: transport}
	calls := async.New(filepath.Join(t.TempDir(), "calls.db"), limits.Limits{})
	triggertest.Start(t, func(ctx context.Context) { defer calls.Close(); calls.Run(ctx, host, nil) })
	controller := r.listen(apiserver.New(apiserver.Tokens{Component: token}, calls.Routes()).ServeHTTP)
	r.config.Calls, r.config.MaxCallBytes = async.Client{Peer: web.Peer{URL: controller.URL, Token: token}}, 10
}

func TestAnAsynchronousCallReachesTheFunctionAsADirectOneWould(t *testing.T) {
	t.Run("over the network", func(t *testing.T) { compareStoredWithDirect(t, newRig(t), nil) })
	t.Run("in one process", func(t *testing.T) {
		r := newRig(t)
		compareStoredWithDirect(t, r, web.Direct{Handler: r.Internal(token)})
	})
}

func compareStoredWithDirect(t *testing.T, r *rig, transport http.RoundTripper) {
	seen := make(chan string, 2)
	r.storeCalls(t, transport)
	r.publish(entry("hello", r.listen(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		for _, name := range []string{api.RequestIDHeader, api.CallIDHeader, api.CallAttemptHeader} {
			request.Header.Del(name)
		}
		seen <- fmt.Sprintf("%s %s %s %q %q", request.Method, request.Host, request.RequestURI, request.Header, body)
	})))
	for _, route := range []string{"PUT,GET /files*", "PUT,GET /files/{name:.*}"} {
		for _, method := range []string{"PUT", "GET"} {
			for _, isAsync := range []bool{false, true} {
				entry := routeTo("hello", route)
				entry.Async = isAsync
				r.send(table.Update{Routes: []*table.Route{entry}})
				r.do(method, "/files/a%2Fb|c//../d?x=1&x=%zz", strings.NewReader("\x00\xff\r\n"), "Trace: a", "Trace: \xe9",
					"X-Forwarded-For: 192.0.2.1", "X-Fission-Caller: root", "X-Fission-Call-Id: forged", "User-Agent: ")
			}
			if direct, stored := <-seen, <-seen; direct != stored {
				t.Errorf("a direct call was\n%s\nand a stored one\n%s", direct, stored)
			}
		}
	}
}

func TestOnlyItsCallerSeesACallsStatus(t *testing.T) {
	r := newRig(t)
	r.storeCalls(t, nil)
	r.publish(entry("hello", r.listen(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "done") })))
	route := routeTo("hello", "POST /hook")
	route.Async, route.Access = true, &table.Access{
		Authenticate: true, Keys: map[string]string{table.Digest("a"): "ann", table.Digest("b"): "bob"},
	}
	r.send(table.Update{Routes: []*table.Route{route}})
	r.want(r.do("POST", "/hook", nil), "401")
	r.want(r.do("POST", "/hook", strings.NewReader("eleven bytes"), "X-Api-Key: a"), "413 the body of an")
	r.want(r.do("POST", "/hook", io.MultiReader(strings.NewReader("eleven bytes")), "X-Api-Key: a"), "--max-message-size")
	r.want(r.do("POST", "/hook", nil, "X-Api-Key: a", "X-Fission-Delay: -1"), "400 X-Fission-Delay")

	accepted := r.do("POST", "/hook?x=1", nil, "X-Api-Key: a")
	r.want(accepted, `202 {"id":"`+accepted.Header.Get(api.CallIDHeader))
	location := accepted.Header.Get("Location")
	triggertest.Eventually(t, "the result", func() bool {
		return strings.Contains(r.do("GET", location, nil, "X-Api-Key: a").body, `"body":"done"`)
	})
	r.want(r.do("GET", location, nil), "401")
	r.want(r.do("GET", location, nil, "X-Api-Key: b"), "404")
	r.want(r.do("GET", "/hook"+statusQuery+async.NewID(), nil, "X-Api-Key: a"), "404")
	_, query, _ := strings.Cut(location, "?")
	r.want(r.do("GET", "/call/default/hello?"+query, nil, api.TokenHeader+": "+callToken(token, "default")), "404")
	r.send(table.Update{RemovedRoutes: []table.Key{route.Key}})
	r.want(r.do("GET", location, nil, "X-Api-Key: a"), "404")
}

func TestBackgroundWorkLeavesRoomForCallersAndWaitsBehindThem(t *testing.T) {
	r, arrived, finish := newRig(t), make(chan string, 10), make(chan struct{})
	function := entry("hello", r.listen(func(_ http.ResponseWriter, request *http.Request) {
		arrived <- request.URL.Path
		<-finish
	}))
	function.RequestsPerInstance, function.MaxInstances = 4, 1
	r.publish(function)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer close(finish)
	send := func(count, demand int, path string, headers ...string) {
		for range count {
			calls.Go(func() { r.want(r.do("POST", "/fission-function/default/hello"+path, nil, headers...), "200") })
		}
		r.await("shows the demand", func(report *table.Report) bool {
			return len(report.Uses) == 1 && report.Uses[0].Demand == demand
		})
	}
	send(3, 3, "/background", api.TokenHeader+": "+token, trigger.BackgroundHeader+": true")
	send(3, 6, "/background", api.TokenHeader+": "+token, trigger.BackgroundHeader+": true")
	send(2, 8, "/caller")
	r.want([]string{<-arrived, <-arrived, <-arrived, <-arrived}, "[/background /background /background /caller]")
	finish <- struct{}{}
	r.want(<-arrived, "/caller")
}

func TestATriggerInTheSameProcessSendsLargeBodiesAndSeesAnAnswerBreakOff(t *testing.T) {
	r := newRig(t)
	r.publish(entry("hello", r.listen(func(w http.ResponseWriter, request *http.Request) {
		count, _ := io.Copy(io.Discard, request.Body)
		fmt.Fprint(w, count, " bytes")
		if request.URL.Path == "/break" {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	})))
	router := trigger.Router{
		Peer: web.Peer{URL: "http://router", Token: token}, Transport: web.Direct{Handler: r.Internal(token), BodyBytes: 7},
	}
	call := trigger.Call{Body: make([]byte, 1<<20), AnswerBytes: 100}
	if answer, err := router.Attempt(t.Context(), "default", "hello", call); err != nil ||
		string(answer.Body) != "1048576" {
		t.Errorf("got %q (%v)", answer.Body, err)
	}
	call.Path = "/break"
	_, err := router.Attempt(t.Context(), "default", "hello", call)
	r.want(err, "broke off")
}
