package rabbitmq

import (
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
		err := b.Drain(t.Context(), "", "mixed", func(message api.Message) (bool, error) {
			if offered = append(offered, string(message.Data)); !reflect.DeepEqual(message.Header, header) {
				t.Errorf("the header is %v", message.Header)
			}
			return string(message.Data) == "ours", nil
		})
		if err != nil || !reflect.DeepEqual(offered, want) {
			t.Errorf("was offered %q (%v), want %q", offered, err, want)
		}
	}
}
