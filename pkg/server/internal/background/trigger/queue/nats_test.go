package queue

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

// theirStream starts a server with a stream of the user's, and gives the spec of a trigger that reads "in" from it.
func (f *fixture) theirStream() (jetstream.JetStream, jetstream.Stream, api.MessageQueueTriggerSpec) {
	address, _ := startNATS(f.T, f.TempDir(), "-1")
	conn, err := nats.Connect(address, nats.UserInfo("app", "right"))
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(conn.Close)
	js, _ := jetstream.New(conn)
	stream, err := js.CreateStream(f.Context(), jetstream.StreamConfig{Name: "THEIRS", Subjects: []string{"in", "failed"}})
	if err != nil {
		f.Fatal(err)
	}
	f.login("right")
	return js, stream, api.MessageQueueTriggerSpec{Secret: "login", Metadata: map[string]string{"natsServer": address}}
}

func TestANamedConsumerThatWouldLoseOrMixUpMessagesIsRefused(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	_, stream, spec := f.theirStream()
	reader := f.trigger(spec)
	for want, config := range map[string]jetstream.ConsumerConfig{
		"max_deliver of 2": {Durable: "limited", FilterSubject: "in", MaxDeliver: 2},
		`the filter "in"`:  {Durable: "unfiltered"},
		"headers only":     {Durable: "bodiless", FilterSubject: "in", HeadersOnly: true},
	} {
		if _, err := stream.CreateConsumer(t.Context(), config); err != nil {
			t.Fatal(err)
		}
		triggertest.Change(t, f.host, reader, func(obj *api.MessageQueueTrigger) {
			obj.Spec.Metadata["consumer"] = config.Durable
		})
		triggertest.Eventually(t, want, func() bool {
			return strings.Contains(triggertest.AwaitReason(t, f.host, reader, "BrokerUnavailable").Message, want)
		})
	}
}

func TestATriggerOfFissionsTakesOverFromItsConnector(t *testing.T) {
	f := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, r *http.Request, body string) {
		echo(w, r, strings.Join([]string{body, r.Header.Get("Topic"), r.Header.Get("Source-Name")}, " "))
	})
	js, _, spec := f.theirStream()
	for _, body := range []string{"done", "1", "2"} {
		if _, err := js.Publish(t.Context(), "in", []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	connector, _ := js.Conn().JetStream()
	pushed, err := connector.SubscribeSync("in", nats.Durable("keda"), nats.ManualAck())
	if err != nil {
		t.Fatal(err)
	}
	first, err := pushed.NextMsgWithContext(t.Context())
	if err != nil || first.AckSync() != nil {
		t.Fatal(err)
	}
	spec.Kind, spec.ResponseTopic, spec.Metadata["consumer"] = api.QueueKindKEDA, "out", "keda"
	triggertest.AwaitReason(t, f.host, f.trigger(spec), "Running")
	got := f.await(theirTopic("out"), 2)
	if string(got[0].Data) != "1 in reader" || string(got[1].Data) != "2 in reader" ||
		spec.QueueSettings().Parallelism != 1 {
		t.Errorf("the answers are %q and %q", got[0].Data, got[1].Data)
	}
}

func TestAFailedMessageIsNotTakenForADuplicateOfItself(t *testing.T) {
	f := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, r *http.Request, _ string) {
		http.Error(w, r.Header.Get(jetstream.MsgIDHeader), http.StatusInternalServerError)
	})
	js, _, spec := f.theirStream()
	message := &nats.Msg{Subject: "in", Header: nats.Header{jetstream.MsgIDHeader: {"order-7"}}}
	if _, err := js.PublishMsg(t.Context(), message); err != nil {
		t.Fatal(err)
	}
	spec.ErrorTopic = "failed"
	f.awaitFailures(f.trigger(spec), 1)
	if got := f.read(theirTopic("failed")); len(got) != 1 || got[0].Header.Get("Message-Id") != "order-7" ||
		!strings.HasSuffix(got[0].Header.Get(api.MessageErrorHeader), "order-7") {
		t.Errorf("the error topic has %+v", got)
	}
}
