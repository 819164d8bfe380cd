package queue

import (
	"net/http"
	"reflect"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/rabbitmq/rabbitmqtest"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

// onRabbitMQ is one case's share of the server: queues whose names begin with its own.
type onRabbitMQ struct {
	*testing.T
	conn    *amqp.Connection
	channel *amqp.Channel
	spec    api.MessageQueueTriggerSpec
}

func TestTriggersOnRabbitMQ(t *testing.T) {
	t.Parallel()
	server := rabbitmqtest.Start(t)
	conn, err := amqp.Dial(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	for name, test := range map[string]func(*onRabbitMQ){
		"a-large-failed-message-is-copied-whole":         (*onRabbitMQ).largeMessageIsCopied,
		"messages-wait-for-a-function-that-cannot-start": (*onRabbitMQ).deliveryLimitDeletesNothing,
		"a-full-quorum-queue-loses-nothing":              (*onRabbitMQ).fullQuorumQueue,
		"the-dead-letter-exchange-gets-a-failure":        func(r *onRabbitMQ) { r.deadLetter("false", 1) },
		"the-dead-letter-exchange-alone-gets-it":         func(r *onRabbitMQ) { r.deadLetter("true", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			channel, err := conn.Channel()
			r := &onRabbitMQ{t, conn, channel, api.MessageQueueTriggerSpec{
				MessageQueueType: api.QueueRabbitMQ, Topic: name, Metadata: map[string]string{"host": server.URL},
			}}
			r.must(err)
			test(r)
		})
	}
}

func (r *onRabbitMQ) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *onRabbitMQ) declare(queue string, settings amqp.Table) {
	_, err := r.channel.QueueDeclare(queue, true, false, false, false, settings)
	r.must(err)
}

func (r *onRabbitMQ) send(message amqp.Publishing) {
	r.must(r.channel.PublishWithContext(r.Context(), "", r.spec.Topic, false, false, message))
}

func (r *onRabbitMQ) peek(queue string) (delivery amqp.Delivery) {
	triggertest.Eventually(r.T, "a message on "+queue, func() bool {
		got, found, err := r.channel.Get(queue, false)
		r.must(err)
		delivery = got
		return found
	})
	r.must(delivery.Nack(false, true))
	_, err := r.channel.QueueDeclarePassive(queue, true, false, false, false, nil) // It is back once this returns.
	r.must(err)
	return delivery
}

func (r *onRabbitMQ) largeMessageIsCopied() {
	var fixed atomic.Bool
	f := newFixture(r.T, limits.Limits{}, brokenUntil(&fixed))
	r.spec.ErrorTopic = r.spec.Topic + ".failed"
	r.declare(r.spec.Topic, nil)
	body := randomBody(2_000_000)
	r.send(amqp.Publishing{
		Body: []byte(body), Type: "order", AppId: "shop", Priority: 3, Expiration: "3600000",
		Headers: amqp.Table{"count": int32(3), "nested": amqp.Table{"a": true}},
	})
	reader := f.trigger(r.spec)
	f.awaitFailures(reader, 1)
	got := r.peek(r.spec.ErrorTopic)
	if got.Type != "order" || got.AppId != "shop" || got.Priority != 3 || got.Expiration != "" ||
		got.Headers["count"] != int32(3) || !reflect.DeepEqual(got.Headers["nested"], amqp.Table{"a": true}) ||
		got.Headers["MessageSource"] != r.spec.Topic || got.Headers["RecycleCounter"] != "1" {
		got.Body = nil
		r.Errorf("the copy is %+v", got)
	}
	f.mendAndReplay(&fixed, reader, body)
}

// cannotStartUntil answers as the router does for a function that fails to load.
func cannotStartUntil(function *outage) function {
	return func(w http.ResponseWriter, r *http.Request, body string) {
		if !function.mended.Load() {
			w.Header().Set(api.ErrorHeader, "SyntaxError")
			w.Header().Set(api.UnsentHeader, "true")
		}
		function.serve(w, r, body)
	}
}

func (r *onRabbitMQ) deliveryLimitDeletesNothing() {
	var function outage
	var returned atomic.Bool
	var renewals atomic.Int32
	f := newFixture(r.T, limits.Limits{}, func(w http.ResponseWriter, request *http.Request, body string) {
		switch count := request.Header.Get("X-Delivery-Count"); {
		case body != "000":
		case count == "1":
			returned.Store(true)
		case returned.Swap(false):
			renewals.Add(1)
		}
		cannotStartUntil(&function)(w, request, body)
	})
	r.declare(r.spec.Topic, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2, "x-consumer-timeout": 100})
	for _, body := range numbered(3, 0) {
		r.send(amqp.Publishing{Body: []byte(body)})
	}
	reader := f.trigger(r.spec)
	triggertest.Eventually(r.T, "more timeouts than the limit", func() bool { return renewals.Load() >= 2 })
	function.mended.Store(true)
	triggertest.Eventually(r.T, "every message to succeed", func() bool { return function.hasAll(3) })
	if failures := triggertest.Latest(r.T, f.host, reader).Status.Failures; failures > 0 {
		r.Errorf("%d messages have failed", failures)
	}
}

// fullQuorumQueue takes no copy of a message that nears the delivery limit, so that is kept as a call.
func (r *onRabbitMQ) fullQuorumQueue() {
	var function outage
	f := newFixture(r.T, limits.Limits{}, cannotStartUntil(&function))
	r.declare(r.spec.Topic, amqp.Table{
		"x-queue-type": "quorum", "x-delivery-limit": 2, "x-consumer-timeout": 500,
		"x-max-length": 100, "x-overflow": "reject-publish",
	})
	accepted, bodies := 0, numbered(len(function.succeeded), 0)
	// The server refuses a channel that has met the limit until the queue is much shorter, so each takes a new one.
	fill := func() {
		channel, err := r.conn.Channel()
		r.must(err)
		defer channel.Close()
		r.must(channel.Confirm(false))
		for ; accepted < len(bodies); accepted++ {
			message := amqp.Publishing{Body: []byte(bodies[accepted])}
			sent, err := channel.PublishWithDeferredConfirm("", r.spec.Topic, false, false, message)
			r.must(err)
			if !sent.Wait() {
				return
			}
		}
	}
	fill()
	reader := f.trigger(r.spec)
	triggertest.Eventually(r.T, "a message to be kept", func() bool {
		fill() // As the trigger holds some, others take their place.
		return triggertest.Latest(r.T, f.host, reader).Status.Failures > 0
	})
	function.mended.Store(true)
	triggertest.Eventually(r.T, "every message to succeed", func() bool {
		_, err := f.client.ReplayTopic(r.Context(), theirTopic(r.spec.Topic))
		return err == nil && function.hasAll(accepted)
	})
}

func (r *onRabbitMQ) deadLetter(setting string, kept int) {
	var function outage
	f := newFixture(r.T, limits.Limits{}, function.serve)
	dead := r.spec.Topic + ".dead"
	r.declare(dead, nil)
	r.declare(r.spec.Topic, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	r.send(amqp.Publishing{Body: []byte("000")})
	r.spec.Metadata["deadLetter"] = setting
	f.trigger(r.spec)
	if got := r.peek(dead); string(got.Body) != "000" {
		r.Errorf("the dead letter is %q", got.Body)
	}
	f.replay(theirTopic(r.spec.Topic), kept)
}
