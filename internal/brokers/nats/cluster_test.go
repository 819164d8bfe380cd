package nats_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/nats/natstest"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
)

func TestAWriteToAServerThatHasJustGoneIsRepeated(t *testing.T) {
	t.Parallel()
	outcomes := []error{&net.OpError{Op: "write", Net: "tcp", Err: syscall.ECONNRESET}, nil}
	err := nats.Persist(t.Context(), func(context.Context) error {
		outcome := outcomes[0]
		outcomes = outcomes[1:]
		return outcome
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnACluster(t *testing.T) {
	t.Parallel()
	cluster, _ := natstest.Start(t)
	if err := cluster.CheckReplicated(); err != nil {
		t.Fatal(err)
	}
	t.Run("a stream of ours has three replicas", func(t *testing.T) { streamIsReplicated(t, cluster) })
	t.Run("a publish that is repeated is stored once", func(t *testing.T) { slowPublishIsStoredOnce(t, cluster) })
}

func streamIsReplicated(t *testing.T, cluster nats.Cluster) {
	spec := &api.MessageQueueTriggerSpec{Metadata: map[string]string{"natsServer": cluster.URL}}
	b, err := nats.Type().Dial(t.Context(), spec, cluster.Secret)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	js, err := cluster.Connect()
	if err = errors.Join(err, b.Publish(t.Context(), "orders", api.Message{})); err != nil {
		t.Fatal(err)
	}
	defer js.Conn().Close()
	info := <-js.ListStreams(t.Context(), jetstream.WithStreamListSubject("orders")).Info()
	if info == nil || info.Config.Replicas != 3 || info.Config.MaxAge != 0 {
		t.Errorf("the stream is %+v", info)
	}
}

// heldWriter writes only while nobody holds its lock.
type heldWriter struct {
	io.Writer
	held *sync.Mutex
}

func (w heldWriter) Write(data []byte) (int, error) {
	w.held.Lock()
	defer w.held.Unlock()
	return w.Writer.Write(data)
}

// delayAnswers leads to a server, whose answers wait while the lock is held.
func delayAnswers(t *testing.T, url string, held *sync.Mutex) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		if server, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://")); err == nil {
			defer server.Close()
			go func() { _, _ = io.Copy(heldWriter{client, held}, server) }()
			_, _ = io.Copy(server, client)
		}
	}()
	return "nats://" + listener.Addr().String()
}

func slowPublishIsStoredOnce(t *testing.T, cluster nats.Cluster) {
	var held sync.Mutex
	cluster.URL = delayAnswers(t, strings.Split(cluster.URL, ",")[0], &held)
	builtin := &nats.Builtin{
		Cluster: &cluster, Limits: limits.Limits{TopicBytes: 5000}.WithDefaults(),
		Readers: func(string, string) []nats.Reader { return nil },
	}
	defer builtin.Close()
	b, err := builtin.Namespace("default")
	if err != nil {
		t.Fatal(err)
	}
	// The topic fills up on the way, so some are refused at first, and stored under the same identifier later.
	const count = 12
	for number := range count {
		if number == 1 {
			held.Lock()
			time.AfterFunc(2500*time.Millisecond, held.Unlock)
		}
		if err := b.Publish(t.Context(), "slow", api.Message{Data: make([]byte, 1000)}); err != nil {
			t.Fatal(err)
		}
		if last := lastMessage(t, b); last.Sequence != uint64(number+1) || len(last.Header) > 0 {
			t.Fatalf("message %d has the sequence %d, and the header %v", number+1, last.Sequence, last.Header)
		}
	}
}

func lastMessage(t *testing.T, b broker.Broker) (last api.Message) {
	messages, err := b.Read(t.Context(), "slow", false)
	if err != nil {
		t.Fatal(err)
	}
	for last, err = range messages {
		if err != nil {
			t.Fatal(err)
		}
	}
	return last
}
