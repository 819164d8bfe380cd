package nats

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAStreamOfOursIsBoundedAndKeepsWhatIsUnread(t *testing.T) {
	t.Parallel()
	running, spec := startServer(t, &server.Options{})
	must(t, running.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": {
		MaxMemory: -1, MaxStore: -1, MaxStreams: -1, MaxConsumers: -1, MaxBytesRequired: true, StoreMaxStreamBytes: 10_000,
	}}))
	b, err := dial(t.Context(), spec, nil)
	must(t, err)
	defer b.Close()
	replay := broker.Subscription{Name: "replay", Spec: &api.MessageQueueTriggerSpec{Topic: "failed"}, Replay: true}
	must(t, b.Subscribe(t.Context(), replay))
	for range 2 {
		accepted, kept := 0, 0
		for ; accepted < 20; accepted++ {
			if err = b.Publish(t.Context(), "failed", api.Message{Data: make([]byte, 1000)}); err != nil {
				break
			}
		}
		must(t, b.Drain(t.Context(), replay, func(api.Message) (bool, error) { kept++; return true, nil }))
		if !errors.Is(err, broker.ErrFull) || accepted != 9 || kept != accepted {
			t.Errorf("it accepted %d messages before %v, and kept %d", accepted, err, kept)
		}
	}
}

func TestAStreamOfAnEarlierReleaseStopsExpiring(t *testing.T) {
	t.Parallel()
	_, spec := startServer(t, &server.Options{})
	b, err := dial(t.Context(), spec, nil)
	must(t, err)
	defer b.Close()
	const week = 7 * 24 * time.Hour
	for subject, name := range map[string]string{"ours": streamName("ours"), "theirs": "THEIRS"} {
		want := map[string]time.Duration{"ours": 0, "theirs": week}[subject]
		stream, err := b.(*outside).js.CreateStream(t.Context(),
			jetstream.StreamConfig{Name: name, Subjects: []string{subject}, MaxAge: week})
		must(t, err)
		must(t, b.Publish(t.Context(), subject, api.Message{}))
		if info, err := stream.Info(t.Context()); err != nil || info.Config.MaxAge != want {
			t.Errorf("stream %s is %+v (%v), want the age %s", name, info, err, want)
		}
	}
}

func TestASingleServerIsNoCluster(t *testing.T) {
	t.Parallel()
	running, _ := startServer(t, &server.Options{})
	if err := (Cluster{URL: running.ClientURL()}).CheckReplicated(); err == nil ||
		!strings.Contains(err.Error(), "--nats-single-server") {
		t.Errorf("got %v", err)
	}
}
