package agent

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"runtime"
	"sync"
	"testing"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// busyServer answers with the most requests that it has had at once.
const busyServer = `
let now = 0, most = 0;
require('http').createServer((request, response) => {
	most = Math.max(most, ++now);
	setTimeout(() => (now--, response.end(String(most))), 50);
}).listen(process.env.PORT, process.env.ON);`

// asInAPod gives instances TCP addresses.
func asInAPod(config *Config, _ *api.Environment) {
	config.Listen = func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }
}

// ask puts a router's question to a command's host.
func (l *loaded) ask(t *testing.T, uid, connected string) (status int, address string) {
	t.Helper()
	answer, err := l.client.Transport.RoundTrip(&http.Request{
		Method: http.MethodOptions, URL: &url.URL{Scheme: "http", Host: "instance", Opaque: "*"},
		Header: http.Header{"X-Fission-Function-Uid": {uid}, apphost.ServerHeader: {connected}},
	})
	if err != nil {
		t.Fatal(err)
	}
	answer.Body.Close()
	return answer.StatusCode, answer.Header.Get(apphost.ServerHeader)
}

func TestAHostConfirmsOnlyItsOwnServerToItsOwnFunction(t *testing.T) {
	_, function := loadServer(t)
	_, address := function.ask(t, testUID, "")
	for _, c := range []struct {
		uid, connected string
		want           int
	}{
		{testUID, address, 204}, {testUID, "127.0.0.1:1", 409}, {testUID, apphost.Refused, 409}, {"another", address, 421},
	} {
		if got, _ := function.ask(t, c.uid, c.connected); got != c.want {
			t.Errorf("%s, connected to %s, got %d", c.uid, c.connected, got)
		}
	}
	direct := &loaded{client: &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: address}), DisableKeepAlives: true,
	}}}
	direct.call(t, "GET /", nil).want(t, 200, "http://function/ in web")
}

func TestInAPodRoutersDialAServerThatListensOnAllAddresses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("pods run on Linux")
	}
	r := newRig(t, api.Node, asInAPod)
	for line, want := range map[string]string{
		"ON=0.0.0.0 node a.js":         `^:\d+$`,
		"ON=$HOST node a.js":           `^$`,
		"ON=0.0.0.0 node a.js uvicorn": `^$`,
	} {
		function := r.mustLoad(t, file("a.js", busyServer), command(line))
		_, address := function.ask(t, testUID, "")
		if !regexp.MustCompile(want).MatchString(address) || function.Shape != workload.Command {
			t.Errorf("%s is a %q at %q", line, function.Shape, address)
		}
		if address != "" { // A listener on 127.0.0.1 alone would refuse this.
			connection, err := net.Dial("tcp", "127.0.0.2"+address)
			if err != nil {
				t.Fatal(err)
			}
			connection.Close()
		}
		function.call(t, "GET /", nil).want(t, 200, "1")
	}
}

func TestInAPodAStatedLimitHoldsForAllRoutersTogether(t *testing.T) {
	function := newRig(t, api.Node, asInAPod).mustLoad(t, file("a.js", busyServer), command("node a.js"),
		func(load *workload.Load) { load.Function.Spec.RequestsPerPod, load.RequestsPerInstance = 1, 1 })
	if _, address := function.ask(t, testUID, ""); address != "" {
		t.Errorf("routers are sent to %s", address)
	}
	var routers sync.WaitGroup
	for range 4 {
		routers.Go(func() {
			for range 2 {
				if got := function.call(t, "GET /", nil); fmt.Sprint(got.StatusCode, " ", got.text) != "200 1" {
					t.Errorf("the server answered %s, with %s requests at once", got.Status, got.text)
				}
			}
		})
	}
	routers.Wait()
}
