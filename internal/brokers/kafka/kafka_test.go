package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/brokertest"
	"fission.local/fission/internal/brokers/kafka/kafkatest"
	"fission.local/fission/pkg/server/api"
)

func TestARecordSurvivesBecomingAMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOf(rapid.Byte()), rapid.Just([]byte("order 7")))
		record := &kgo.Record{
			Topic: "orders", Key: bytes.Draw(t, "key"), Value: bytes.Draw(t, "value"),
			Headers: []kgo.RecordHeader{{Key: "traceId", Value: []byte("\xff")}, {Key: "traceId", Value: []byte("b")}},
		}
		if got := encode("orders", decode(record)); !reflect.DeepEqual(got, record) {
			t.Fatalf("%+v became %+v", record, got)
		}
	})
}

func TestAPasswordAloneIsSentOnlyOverTLS(t *testing.T) {
	for choice, want := range map[string]bool{"": true, "disable": false} {
		options, err := clientOptions("127.0.0.1:1", broker.Settings{"username": "app", "password": "x", "tls": choice})
		if err != nil {
			t.Fatal(err)
		}
		client, err := kgo.NewClient(options...) // It does not connect.
		if err != nil {
			t.Fatal(err)
		}
		if config, _ := client.OptValue(kgo.DialTLSConfig).(*tls.Config); (config != nil) != want {
			t.Errorf("with tls=%q, TLS is %v", choice, config)
		}
		client.Close()
	}
}

func TestAgainstApacheKafka(t *testing.T) {
	server := kafkatest.Start(t, 1)
	var cases sync.WaitGroup
	for name, test := range map[string]func(*testing.T, *kafkatest.Server){
		"the Secret holds TLS and each SASL mechanism":         secretHoldsLogin,
		"a stuck partition holds back no other":                stuckPartitionHoldsBackNoOther,
		"rebalances keep order, and lose and repeat nothing":   rebalancesKeepOrder,
		"latest begins at the trigger's creation, and no more": latestBeginsAtCreation,
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(t, server) }) })
	}
	cases.Wait()
	brokertest.Run(t, brokertest.Server{
		Connect: func() (broker.Broker, error) {
			return Type(server.Address).Dial(t.Context(), &api.MessageQueueTriggerSpec{}, nil)
		},
		Stop: server.Kill, Metadata: map[string]string{"offsetResetPolicy": "earliest"},
		Redelivery: 2 * time.Second, TooLarge: 2 << 20,
	})
}

func secretHoldsLogin(t *testing.T, server *kafkatest.Server) {
	whole := map[string][]byte{
		"BOOTSTRAP_SERVERS": []byte(server.SecureAddress), "ca": server.Certificate,
		"username": []byte(kafkatest.User), "password": []byte(kafkatest.Password + "\r\n"),
	}
	for change, want := range map[string]string{
		"sasl=plaintext": "", "sasl=scram_sha256": "", "sasl=scram_sha512": "",
		"sasl=gssapi": "must be plaintext", "password=wrong": "Authentication failed", "ca=": "certificate",
		"BOOTSTRAP_SERVERS=" + server.Address: "unless you set tls=disable",
	} {
		secret := maps.Clone(whole)
		key, value, _ := strings.Cut(change, "=")
		secret[key] = []byte(value)
		b, err := Type("").Dial(t.Context(), &api.MessageQueueTriggerSpec{}, secret)
		if err == nil {
			err = b.Publish(t.Context(), "secure", api.Message{})
			b.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want %q", change, err, want)
		}
	}
}

// recorder notes the messages that it finishes, by partition.
type recorder struct {
	accept func(api.Message) bool

	mu       sync.Mutex
	finished map[int32][]string
	count    int
}

func (*recorder) Subscribed() {}

func (*recorder) Lost(int64, string) {}

func (r *recorder) Handle(_ context.Context, message broker.Delivery) broker.Outcome {
	if !r.accept(message.Message) {
		return broker.Outcome{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished[*message.Partition] = append(r.finished[*message.Partition], strings.TrimSpace(string(message.Data)))
	r.count++
	return broker.Outcome{Done: true}
}

func (r *recorder) await(t *testing.T, count int) map[int32][]string {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		r.mu.Lock()
		finished, enough := maps.Clone(r.finished), r.count >= count
		r.mu.Unlock()
		if enough {
			return finished
		}
	}
	t.Fatalf("fewer than %d messages were finished", count)
	return nil
}

func newRecorder(accept func(api.Message) bool) *recorder {
	return &recorder{accept: accept, finished: map[int32][]string{}}
}

func (r *recorder) join(t *testing.T, server *kafkatest.Server, topic string, created time.Time) (leave func()) {
	spec := &api.MessageQueueTriggerSpec{Topic: topic}
	b, err := Type(server.Address).Dial(t.Context(), spec, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer b.Close()
		if err := b.Consume(ctx, broker.Subscription{Name: topic, Spec: spec, Created: created}, r); ctx.Err() == nil {
			t.Error(err)
		}
	})
	leave = func() { cancel(); running.Wait() }
	t.Cleanup(leave)
	return leave
}

// fill writes the numbers below count to each partition, padded to a size.
func fill(t *testing.T, server *kafkatest.Server, topic string, partitions int32, count, size int) (numbers []string) {
	server.CreateTopic(t, topic, partitions)
	var records []*kgo.Record
	for number := range count {
		numbers = append(numbers, strconv.Itoa(number))
		for partition := range partitions {
			records = append(records,
				&kgo.Record{Topic: topic, Partition: partition, Value: fmt.Appendf(nil, "%*d", size, number)})
		}
	}
	if err := server.Client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	return numbers
}

func stuckPartitionHoldsBackNoOther(t *testing.T, server *kafkatest.Server) {
	numbers := fill(t, server, "stuck", 2, 100, readAhead/20)
	first := newRecorder(func(message api.Message) bool { return *message.Partition != 0 || message.Sequence != 3 })
	leave := first.join(t, server, "stuck", time.Time{})
	if got := first.await(t, 103); !slices.Equal(got[0], numbers[:3]) || !slices.Equal(got[1], numbers) {
		t.Errorf("finished %v", got)
	}
	leave()
	second := newRecorder(func(api.Message) bool { return true })
	second.join(t, server, "stuck", time.Time{})
	if got := second.await(t, 97); !slices.Equal(got[0], numbers[3:]) || len(got[1]) > 0 {
		t.Errorf("the next member finished %v", got)
	}
}

func rebalancesKeepOrder(t *testing.T, server *kafkatest.Server) {
	const partitions, count = 4, 500
	numbers := fill(t, server, "shared", partitions, count, 1)
	r := newRecorder(func(api.Message) bool { time.Sleep(30 * time.Millisecond); return true })
	leaveFirst := r.join(t, server, "shared", time.Time{})
	r.await(t, 20)
	r.join(t, server, "shared", time.Time{})
	r.await(t, partitions*count/2)
	leaveFirst()
	for partition, got := range r.await(t, partitions*count) {
		if !slices.Equal(got, numbers) {
			t.Errorf("partition %d: finished %v", partition, got)
		}
	}
}

func latestBeginsAtCreation(t *testing.T, server *kafkatest.Server) {
	server.CreateTopic(t, "latest", 1)
	created := time.Now().Add(-time.Minute)
	err := server.Client.ProduceSync(t.Context(),
		&kgo.Record{Topic: "latest", Value: []byte("before"), Timestamp: created.Add(-time.Second)},
		&kgo.Record{Topic: "latest", Value: []byte("after"), Timestamp: created.Add(time.Second)}).FirstErr()
	if err != nil {
		t.Fatal(err)
	}
	r := newRecorder(func(api.Message) bool { return true })
	r.join(t, server, "latest", created)
	if got := r.await(t, 1); !slices.Equal(got[0], []string{"after"}) {
		t.Errorf("finished %v", got)
	}
}
