package router

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/workload"
)

// commandRig has one instance of a command, whose server and host the test plays.
type commandRig struct {
	*rig
	server, host        *httptest.Server
	requests, questions atomic.Int32
	// successor, once set, answers at the host's address.
	successor atomic.Pointer[http.HandlerFunc]
}

func newCommandRig(t *testing.T) *commandRig {
	r := &commandRig{rig: newRig(t)}
	r.server = r.listen(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if request.Header.Get("Last") != "" {
			w.Header().Set("Connection", "close")
		}
		fmt.Fprint(w, "direct over ", request.Header.Get("X-Forwarded-Proto"))
	})
	address := r.server.Listener.Addr().String()
	r.host = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if successor := r.successor.Load(); successor != nil {
			(*successor)(w, request)
			return
		}
		if request.RequestURI != "*" {
			fmt.Fprint(w, "relayed")
			return
		}
		r.questions.Add(1)
		w.Header().Set(apphost.ServerHeader, address)
		w.WriteHeader(map[bool]int{true: 204, false: 409}[request.Header.Get(apphost.ServerHeader) == address])
	}))
	r.host.Config.DisableGeneralOptionsHandler = true
	r.host.Start()
	t.Cleanup(r.host.Close)
	f := entry("app", r.host)
	f.Instances[0].Shape = workload.Command
	r.publish(f)
	return r
}

func (r *commandRig) call(headers ...string) answer {
	return r.do("GET", "/fission-function/app", nil, headers...)
}

func TestACommandsHostIsAskedForEachConnectionAndNotEachRequest(t *testing.T) {
	r := newCommandRig(t)
	const calls = 200
	for range calls {
		r.want(r.call(), "200 direct over http")
	}
	if asked := r.questions.Load(); asked < 2 || asked > calls/2 {
		t.Errorf("the host was asked %d times", asked)
	}
}

func TestAServerThatRefusesTheRouterIsReachedThroughItsHost(t *testing.T) {
	r := newCommandRig(t)
	r.server.Close()
	r.want(r.call(), "200 relayed")
}

func TestAStaleTableSendsNothingToWhoeverHasACommandsPort(t *testing.T) {
	for name, successor := range map[string]http.HandlerFunc{
		"nobody":         nil,
		"a runtime":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusMisdirectedRequest) },
		"another server": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) },
	} {
		t.Run(name+" has the instance's address", func(t *testing.T) {
			r := newCommandRig(t)
			r.want(r.call("Last: yes"), "200 direct")
			if successor == nil {
				r.host.Close()
			} else {
				r.successor.Store(&successor)
			}
			answered := make(chan answer)
			go func() { answered <- r.call() }()
			r.await("gives up on the instance", func(report *table.Report) bool {
				return len(report.Uses) == 1 && len(report.Uses[0].Unfit) == 1
			})
			r.publish(entry("app", r.listen(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "replacement") })))
			r.want(<-answered, "200 replacement")
			if got := r.requests.Load(); got != 1 {
				t.Errorf("the old port got %d requests", got)
			}
		})
	}
}
