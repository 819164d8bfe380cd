// Package brokertest is the contract suite that every broker must pass.
package brokertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// Server is a real, running broker that has no topics yet.
type Server struct {
	// Connect opens a new connection.
	Connect func() (broker.Broker, error)
	// Stop ends the server.
	Stop func()
	// Metadata is that of a trigger that handles one message at a time, and whose
	// messages the server would deliver again after Redelivery without a sign of life.
	Metadata   map[string]string
	Redelivery time.Duration
	// TooLarge is a size of message that the server refuses.
	TooLarge int
}

// Run runs the suite. Each case has a topic of its own, and the last one stops the server.
func Run(t *testing.T, server Server) {
	var topics atomic.Int32
	run := func(t *testing.T, test func(*rig)) {
		r := &rig{T: t, Server: server, topic: fmt.Sprint("contract-", topics.Add(1))}
		r.subscription = broker.Subscription{
			Name: "reader-of-" + r.topic, Spec: &api.MessageQueueTriggerSpec{Topic: r.topic, Metadata: r.Metadata},
		}
		r.broker = r.connect()
		t.Cleanup(r.broker.Close)
		test(r)
	}
	// The cases mostly wait, so they run at once whatever the number of cores.
	var cases sync.WaitGroup
	for name, test := range map[string]func(*rig){
		"reading gives bytes and headers, and takes nothing away": readingTakesNothing,
		"messages come in order, and finished ones only once":     finishedMessagesComeOnce,
		"an unfinished message comes again after the delay":       retryComesAfterDelay,
		"an unfinished message outlives the connection":           unfinishedOutlivesConnection,
		"closing stores the result of a running handler":          closeWaitsForHandlers,
		"a slow handler gets its message once":                    slowHandlerGetsMessageOnce,
		"a message that is too large is refused as that":          tooLargeIsRefused,
		"the backlog counts what is unfinished":                   backlogCountsUnfinished,
		"draining offers each message until it is taken":          drainOffersUntilTaken,
		"a wait for a retry can be cut short":                     retryCanComeSooner,
		"a forwarded message is whole, with names as they were":   forwardKeepsTheMessage,
		"unsubscribing can be repeated":                           unsubscribeIsRepeatable,
	} {
		cases.Go(func() { t.Run(name, func(t *testing.T) { run(t, test) }) })
	}
	cases.Wait()
	t.Run("consuming ends when the server stops", func(t *testing.T) { run(t, outageEndsConsume) })
}

type rig struct {
	*testing.T
	Server
	topic        string
	broker       broker.Broker
	subscription broker.Subscription
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) connect() broker.Broker {
	b, err := r.Connect()
	r.must(err)
	return b
}

func (r *rig) publish(bodies ...string) {
	for _, body := range bodies {
		r.must(r.broker.Publish(r.Context(), r.topic, api.Message{Data: []byte(body)}))
	}
}

func (r *rig) read(topic string) (all []api.Message) {
	messages, err := r.broker.Read(r.Context(), topic, false)
	r.must(err)
	for message, err := range messages {
		r.must(err)
		all = append(all, message)
	}
	return all
}

type decision func(ctx context.Context, delivery broker.Delivery) broker.Outcome

func finish(context.Context, broker.Delivery) broker.Outcome { return broker.Outcome{Done: true} }

// consumer is a subscription being consumed over a connection of its own.
type consumer struct {
	*rig
	decide     decision
	bodies     chan string
	subscribed chan struct{}
	ended      chan error
	stop       func()
	connection broker.Broker
}

func (c *consumer) Subscribed() { close(c.subscribed) }

func (c *consumer) Lost(_ int64, where string) { c.Errorf("the broker reports the loss of %s", where) }

func (c *consumer) Handle(ctx context.Context, delivery broker.Delivery) broker.Outcome {
	c.bodies <- string(delivery.Data)
	return c.decide(ctx, delivery)
}

func (r *rig) consume(decide decision) *consumer {
	c := &consumer{
		rig: r, decide: decide, bodies: make(chan string, 100), subscribed: make(chan struct{}), ended: make(chan error, 1),
	}
	b := r.connect()
	c.connection = b
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer b.Close()
		c.ended <- b.Consume(ctx, r.subscription, c)
	})
	c.stop = func() { cancel(); running.Wait() }
	r.Cleanup(c.stop)
	receive(r, c.subscribed, "the subscription")
	return c
}

func receive[T any](r *rig, from <-chan T, what string) (value T) {
	r.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		r.Fatalf("timed out waiting for %s", what)
	}
	return value
}

func (c *consumer) expect(bodies ...string) {
	c.Helper()
	for _, want := range bodies {
		if got := receive(c.rig, c.bodies, "the message "+want); got != want {
			c.Fatalf("got the message %q, want %q", got, want)
		}
	}
}

// expectNoRepeat shows that nothing is waiting to be delivered again, by sending a new message after it.
func (c *consumer) expectNoRepeat() {
	c.Helper()
	time.Sleep(c.Redelivery * 3 / 2)
	c.publish("last")
	c.expect("last")
}

func readingTakesNothing(r *rig) {
	sent := api.Message{Header: http.Header{"Trace": {"a", "b"}}, Data: []byte("\x00\xff\r\n")}
	r.must(r.broker.Publish(r.Context(), r.topic, sent))
	got := r.read(r.topic)
	if len(got) != 1 || !slices.Equal(got[0].Data, sent.Data) ||
		!slices.Equal(got[0].Header["Trace"], sent.Header["Trace"]) {
		r.Errorf("read %+v", got)
	}
	r.consume(finish).expect(string(sent.Data))
}

func finishedMessagesComeOnce(r *rig) {
	r.publish("1", "2")
	c := r.consume(finish)
	r.publish("3", "4")
	c.expect("1", "2", "3", "4")
	c.stop()
	r.consume(finish).expectNoRepeat()
}

func retryComesAfterDelay(r *rig) {
	const delay = 200 * time.Millisecond
	c := r.consume(func(_ context.Context, delivery broker.Delivery) broker.Outcome {
		return broker.Outcome{Done: delivery.Attempt == 3, Delay: delay}
	})
	began := time.Now()
	r.publish("flaky")
	c.expect("flaky", "flaky", "flaky")
	if took := time.Since(began); took < 2*delay {
		r.Errorf("two retries took only %s", took)
	}
	c.expectNoRepeat()
}

func retryCanComeSooner(r *rig) {
	sooner, now := context.WithCancel(r.Context())
	defer now()
	c := r.consume(func(_ context.Context, delivery broker.Delivery) broker.Outcome {
		return broker.Outcome{Done: delivery.Attempt == 2, Delay: time.Hour, Sooner: sooner}
	})
	r.publish("waiting")
	c.expect("waiting")
	time.Sleep(200 * time.Millisecond)
	now()
	c.expect("waiting")
	c.expectNoRepeat()
}

func forwardKeepsTheMessage(r *rig) {
	header := http.Header{"tenantId": {"7"}, "recyclecounter": {"1"}}
	r.must(r.broker.Publish(r.Context(), r.topic, api.Message{Header: header, Data: []byte("failed")}))
	forwarded := make(chan error, 1)
	r.consume(func(ctx context.Context, delivery broker.Delivery) broker.Outcome {
		forwarded <- r.broker.Forward(ctx, r.topic+"-errors", delivery, http.Header{"RecycleCounter": {"2"}})
		return broker.Outcome{Done: true}
	})
	r.must(receive(r, forwarded, "the message"))
	got, want := r.read(r.topic+"-errors"), http.Header{"tenantId": {"7"}, "RecycleCounter": {"2"}}
	if len(got) != 1 || string(got[0].Data) != "failed" || !reflect.DeepEqual(got[0].Header, want) {
		r.Errorf("the copy is %+v", got)
	}
}

// untilStopped is a handler that is still running when Consume ends.
func untilStopped(done bool) decision {
	return func(ctx context.Context, _ broker.Delivery) broker.Outcome {
		<-ctx.Done()
		time.Sleep(100 * time.Millisecond)
		return broker.Outcome{Done: done}
	}
}

func unfinishedOutlivesConnection(r *rig) {
	r.publish("interrupted")
	c := r.consume(untilStopped(false))
	c.expect("interrupted")
	c.stop()
	r.consume(finish).expect("interrupted")
}

func closeWaitsForHandlers(r *rig) {
	r.publish("late")
	c := r.consume(untilStopped(true))
	c.expect("late")
	c.stop()
	r.consume(finish).expectNoRepeat()
}

func slowHandlerGetsMessageOnce(r *rig) {
	r.publish("slow")
	first := r.consume(untilStopped(true))
	first.expect("slow")
	second := r.consume(finish)
	time.Sleep(2 * r.Redelivery)
	first.stop()
	r.publish("last")
	second.expect("last")
}

func tooLargeIsRefused(r *rig) {
	data := make([]byte, r.TooLarge)
	_, _ = rand.Read(data) // A broker may measure a message after compressing it.
	err := r.broker.Publish(r.Context(), r.topic, api.Message{Data: data})
	if !errors.Is(err, broker.ErrTooLarge) {
		r.Errorf("got %v, want %v", err, broker.ErrTooLarge)
	}
	r.publish("the connection still works")
}

func outageEndsConsume(r *rig) {
	r.publish("in flight")
	c := r.consume(untilStopped(false))
	c.expect("in flight")
	r.Stop()
	if receive(r, c.ended, "Consume to end") == nil {
		r.Error("Consume gave no cause")
	}
}

func unsubscribeIsRepeatable(r *rig) {
	r.must(r.broker.Unsubscribe(r.Context(), r.subscription))
	r.consume(finish).stop()
	for range 2 {
		r.must(r.broker.Unsubscribe(r.Context(), r.subscription))
	}
}

func backlogCountsUnfinished(r *rig) {
	r.publish("1", "2", "3")
	proceed := make(chan struct{})
	c := r.consume(func(ctx context.Context, _ broker.Delivery) broker.Outcome {
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return broker.Outcome{Done: true}
	})
	await := func(want int64) {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			got, err := c.connection.Backlog(r.Context(), r.subscription)
			if err == nil && got == want {
				return
			} else if time.Now().After(deadline) {
				r.Fatalf("the backlog is %d (%v), want %d", got, err, want)
			}
		}
	}
	c.expect("1")
	await(3)
	close(proceed)
	await(0)
}

func drainOffersUntilTaken(r *rig) {
	refusal := errors.New("no room")
	drain := func(refuse string, want ...string) {
		r.Helper()
		var taken []string
		replay := broker.Subscription{Name: r.subscription.Name, Spec: r.subscription.Spec, Replay: true}
		err := r.broker.Drain(r.Context(), replay, func(message api.Message) (bool, error) {
			if string(message.Data) == refuse {
				return false, refusal
			}
			taken = append(taken, string(message.Data))
			return true, nil
		})
		if !slices.Equal(taken, want) || refuse == "" && err != nil || refuse != "" && !errors.Is(err, refusal) {
			r.Fatalf("took %q (%v), want %q", taken, err, want)
		}
	}
	drain("")
	r.publish("1", "2", "3")
	drain("3", "1", "2")
	drain("", "3")
	drain("")
}
