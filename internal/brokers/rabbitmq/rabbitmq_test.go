package rabbitmq

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/brokertest"
	"fission.local/fission/internal/brokers/rabbitmq/rabbitmqtest"
	"fission.local/fission/pkg/server/api"
)

func TestThePasswordIsInNoAddressOrError(t *testing.T) {
	for _, host := range []string{"amqp://app:hunter2@rabbit/shop", "amqp://app:hunter2@rabbit:port", "app:hunter2@x"} {
		spec := &api.MessageQueueTriggerSpec{
			MessageQueueType: api.QueueRabbitMQ, Topic: "orders", Metadata: map[string]string{"host": host},
		}
		if _, err := check(spec); strings.Contains(errors.Join(errors.New(address(spec)), err).Error(), "hunter2") {
			t.Errorf("%s: the address is %q, and the error %v", host, address(spec), err)
		}
	}
}

func TestAgainstRabbitMQ(t *testing.T) {
	server := rabbitmqtest.Start(t)
	connect := func() (broker.Broker, error) {
		return dial(t.Context(), &api.MessageQueueTriggerSpec{Metadata: map[string]string{"host": server.URL}}, nil)
	}
	b, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	t.Run("the Secret holds the host, the password and the authority", func(t *testing.T) { secretHoldsLogin(t, server) })
	t.Run("a queue keeps its settings", func(t *testing.T) { queueKeepsItsSettings(t, b.(*connection)) })
	t.Run("draining leaves what is not taken", func(t *testing.T) { drainLeavesTheRest(t, b) })
	t.Run("reading a quorum queue uses up no delivery limit", func(t *testing.T) { readingDeletesNothing(t, b) })
	t.Run("attempts outlast a hold and the delivery limit", func(t *testing.T) { attemptsOutlastHolds(t, connect) })
	brokertest.Run(t, brokertest.Server{
		Connect: connect, Stop: server.Kill, Metadata: map[string]string{"concurrent": "1"},
		Redelivery: time.Second, TooLarge: rabbitmqtest.MessageBytes + 1,
	})
}

func secretHoldsLogin(t *testing.T, server *rabbitmqtest.Server) {
	for change, want := range map[string]string{
		"username=app": "", "password=wrong": "password", "ca.crt=": "certificate", "host=" + server.URL: "amqps://",
	} {
		secret := map[string][]byte{"host": []byte(server.SecureURL + "\n"), "ca.crt": server.Certificate}
		key, value, _ := strings.Cut(change, "=")
		secret[key] = []byte(value)
		b, err := dial(t.Context(), &api.MessageQueueTriggerSpec{}, secret)
		if err == nil {
			err = b.Publish(t.Context(), "secure", api.Message{})
			b.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want %q", change, err, want)
		}
	}
}

func queueKeepsItsSettings(t *testing.T, c *connection) {
	err := c.onChannel(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare("small", true, false, false, false,
			amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
		return err
	})
	if err = errors.Join(err, c.Publish(t.Context(), "small", api.Message{})); err != nil {
		t.Fatal(err)
	}
	if err := c.Publish(t.Context(), "small", api.Message{}); !errors.Is(err, broker.ErrFull) {
		t.Errorf("got %v, want %v", err, broker.ErrFull)
	}
	huge := api.Message{Header: http.Header{"Note": {strings.Repeat("x", 1<<20)}}}
	if err := c.Publish(t.Context(), "small", huge); !errors.Is(err, broker.ErrTooLarge) || c.conn.IsClosed() {
		t.Errorf("got %v, want %v and an open connection", err, broker.ErrTooLarge)
	}
}

func drainLeavesTheRest(t *testing.T, b broker.Broker) {
	header := http.Header{"Content-Type": {"text/plain"}, "Message-Id": {"7"}, "traceId": {"a"}}
	for _, body := range []string{"theirs", "ours"} {
		if err := b.Publish(t.Context(), "mixed", api.Message{Header: header, Data: []byte(body)}); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range [][]string{{"theirs", "ours"}, {"theirs"}} {
		var offered []string
		replay := broker.Subscription{Spec: &api.MessageQueueTriggerSpec{Topic: "mixed"}}
		err := b.Drain(t.Context(), replay, func(message api.Message) (bool, error) {
			offered = append(offered, string(message.Data))
			if !reflect.DeepEqual(message.Header, header) {
				t.Errorf("the header is %v", message.Header)
			}
			return string(message.Data) == "ours", nil
		})
		if err != nil || !reflect.DeepEqual(offered, want) {
			t.Errorf("was offered %q (%v), want %q", offered, err, want)
		}
	}
}

func declareQuorum(t *testing.T, b broker.Broker, name string, deliveryLimit int, bodies ...string) {
	err := b.(*connection).onChannel(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, true, false, false, false,
			amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": deliveryLimit})
		return err
	})
	for _, body := range bodies {
		err = errors.Join(err, b.Publish(t.Context(), name, api.Message{Data: []byte(body)}))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func readingDeletesNothing(t *testing.T, b broker.Broker) {
	want := []string{"1", "2", "3"}
	declareQuorum(t, b, "watched", 1, want...)
	for round := range 12 {
		// The queue counts what a closed channel has put back a moment later.
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if queue, _ := b.(*connection).inspect("watched"); queue.Messages == len(want) {
				break
			}
		}
		var got []string
		var err error
		if round%3 == 2 {
			replay := broker.Subscription{Spec: &api.MessageQueueTriggerSpec{Topic: "watched"}}
			err = b.Drain(t.Context(), replay, func(message api.Message) (bool, error) {
				got = append(got, string(message.Data))
				return false, nil
			})
		} else if messages, failure := b.Read(t.Context(), "watched", false); failure == nil {
			for message, failure := range messages {
				got, err = append(got, string(message.Data)), errors.Join(err, failure)
			}
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d gave %q (%v), want %q", round, got, err, want)
		}
	}
}

// failing is a handler that reports each attempt's number, and asks for a wait that is longer than a hold.
type failing chan int

func (failing) Subscribed()        {}
func (failing) Lost(int64, string) {}

func (f failing) Handle(_ context.Context, delivery broker.Delivery) broker.Outcome {
	f <- delivery.Attempt
	return broker.Outcome{Done: delivery.Attempt == cap(f), Delay: time.Hour}
}

func attemptsOutlastHolds(t *testing.T, connect func() (broker.Broker, error)) {
	b, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	b.(*connection).hold = 100 * time.Millisecond
	declareQuorum(t, b, "outage", 2, "patient")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	attempts, ended := make(failing, 10), make(chan error, 1)
	go func() {
		ended <- b.Consume(ctx, broker.Subscription{
			Spec: &api.MessageQueueTriggerSpec{Topic: "outage"}, Attempts: &broker.Attempts{},
		}, attempts)
	}()
	defer func() { cancel(); <-ended }()
	for want := 1; want <= cap(attempts); want++ {
		select {
		case got := <-attempts:
			if got != want {
				t.Fatalf("got attempt %d, want %d", got, want)
			}
		case <-ctx.Done():
			t.Fatalf("attempt %d never came", want)
		}
	}
}
