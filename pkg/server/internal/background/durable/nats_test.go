package durable

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/nats/natstest"
)

// oneServer has an account with these limits.
func oneServer(t *testing.T, limits string) nats.Cluster {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats.conf")
	config := fmt.Sprintf(`listen: "127.0.0.1:-1", jetstream: {store_dir: %q}, no_auth_user: tester
		accounts: {A: {jetstream: {%s}, users: [{user: tester}]}}`, t.TempDir(), limits)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	options, err := server.ProcessConfigFile(path)
	if err != nil {
		t.Fatal(err)
	}
	options.NoSigs = true
	started, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	started.Start()
	t.Cleanup(func() {
		started.Shutdown()
		started.WaitForShutdown()
	})
	if !started.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server has not started")
	}
	return nats.Cluster{URL: started.ClientURL()}
}

func TestAnAccountThatDemandsASizeGetsAStreamThatNeverDiscards(t *testing.T) {
	cluster := oneServer(t, "max_bytes_required: true, max_file: 100MB")
	if err := Stream(cluster, "q", 0).Check(); err != nil {
		t.Fatal(err)
	}
	r := newRig(t, Stream(cluster, "q", 20<<20), configWith(20<<20, 20<<20))
	for i := range 20 {
		r.add(task{ID: fmt.Sprint(i), Bytes: 1 << 20})
	}
	r.refusal(task{ID: "more", Bytes: 1})
	r.reopen()
	count := len(r.all())
	if count != 20 || r.store.(*natsStream).stream.CachedInfo().Config.Discard != jetstream.DiscardNew {
		t.Errorf("%d items are kept, or the stream may discard them", count)
	}
	if err := Stream(cluster, "q", 1<<30).Check(); err == nil || !strings.Contains(err.Error(), "twice the limit") {
		t.Errorf("a limit that the account has no room for gave %v", err)
	}
}

func openStream(t *testing.T, cluster nats.Cluster) *natsStream {
	t.Helper()
	s, err := openNATS(cluster, "q", 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestNoPieceOutlivesItsValue(t *testing.T) {
	cluster := oneServer(t, "max_file: 100MB")
	r := newRig(t, Stream(cluster, "q", 0), configWith(64<<20, 64<<20))
	r.add(task{ID: "kept", Bytes: 2 << 20})
	r.add(task{ID: "deleted", Bytes: 3 << 20})
	r.close()
	s := openStream(t, cluster)
	if err := s.apply([]write{{payloads.of(1), make([]byte, 3<<20)}}); err != nil { // A crash came before its record.
		t.Fatal(err)
	}
	r.reopen()
	if _, err := r.Delete(Filter{ID: "deleted"}, func(task) bool { return true }); err != nil {
		t.Fatal(err)
	}
	info, err := s.stream.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got := r.ids(); !slices.Equal(got, []string{"kept"}) || info.State.Bytes > 2<<20+10<<10 {
		t.Errorf("the stream has %d bytes, for %v", info.State.Bytes, got)
	}
}

func TestLosingTheStreamsLeaderLosesNoItem(t *testing.T) {
	cluster, servers := natstest.Start(t)
	r := newRig(t, Stream(cluster, "q", 0), configWith(64<<20, 64<<20))
	var receipts []Receipt[task]
	for i := range 2000 {
		next := task{ID: fmt.Sprint(i), Bytes: 100}
		receipt, err := r.Add(next, next.payload(), nil)
		if err != nil {
			t.Fatal(err)
		}
		receipts = append(receipts, receipt)
		if i == 1000 {
			leads := func(s *server.Server) bool { return s.JetStreamIsStreamLeader("$G", "fission-q-v1") }
			servers[slices.IndexFunc(servers, leads)].Shutdown()
		}
	}
	for _, receipt := range receipts {
		if err := receipt.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	r.reopen()
	if count := len(r.all()); count != len(receipts) {
		t.Errorf("%d items are left", count)
	}
}
