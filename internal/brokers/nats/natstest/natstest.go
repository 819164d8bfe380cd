// Package natstest gives tests a real NATS cluster inside their own process.
package natstest

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"fission.local/fission/internal/brokers/nats"
)

// Start runs three servers with default settings on loopback, until the test ends.
func Start(tb testing.TB) (cluster nats.Cluster, servers []*server.Server) {
	tb.Helper()
	var routes []*url.URL
	var held []net.Listener
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			tb.Fatal(err)
		}
		routes, held = append(routes, &url.URL{Scheme: "nats", Host: listener.Addr().String()}), append(held, listener)
	}
	var urls []string
	for i, listener := range held {
		listener.Close()
		started, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("server", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
			JetStream: true, StoreDir: tb.TempDir(), Routes: routes, Authorization: "secret",
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port},
		})
		if err != nil {
			tb.Fatal(err)
		}
		started.Start()
		tb.Cleanup(func() { started.Shutdown(); started.WaitForShutdown() })
		if !started.ReadyForConnections(time.Minute) {
			tb.Fatal("a NATS server has not started")
		}
		servers, urls = append(servers, started), append(urls, started.ClientURL())
	}
	whole := func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == len(servers) }
	for deadline := time.Now().Add(time.Minute); !slices.ContainsFunc(servers, whole); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("the NATS servers have not formed a cluster")
		}
	}
	return nats.Cluster{URL: strings.Join(urls, ","), Secret: map[string][]byte{"token": []byte("secret")}}, servers
}
