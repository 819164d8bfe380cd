package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"time"
)

var httpsActions = []*modelAction{{
	name:       "https",
	ownCluster: true,
	interrupts: true,
	when:       func(m *model, args []string) bool { return canStop(m, args) && !m.https },
	then: func(m *model, _ []string) {
		m.https, m.work.interrupted = true, true
		m.add("# With Pebble: up --https --https-port 0 --acme-email ops@example.test --api-host "+apiHost,
			func(r *modelRun) error {
				s := turnOnHTTPS(r.t, r.cluster, "127.0.0.1", 24*time.Hour, "--api-host", apiHost)
				s.awaitAPI(r.t)
				r.secure = &s
				return nil
			})
		m.logIn()
	},
}}

// checkSecureDoors tries the doors again in HTTP/2, over a connection that was made for another host.
func (r *modelRun) checkSecureDoors() error {
	if !r.https {
		return nil
	}
	transport := r.secure.transport(true)
	defer transport.CloseIdleConnections()
	tunnel := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(q *httputil.ProxyRequest) {
		q.Out.URL.Scheme, q.Out.URL.Host = "https", apiHost
	}})
	defer tunnel.Close()
	through, there := *r, *r.cluster
	through.cluster, there.routerURL = &there, tunnel.URL
	return doorCheck(func(m *model) []modelDoor {
		direct := m.eachStage(func(s *modelStage) []modelDoor {
			return []modelDoor{s.door(http.MethodGet, m.directPath(s), mustRefuse)}
		})
		return slices.Concat(m.routeDoors(), m.adminDoors(), direct)
	})(&through)
}
