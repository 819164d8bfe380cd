package nats

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
)

// Builtin is a NATS server inside this process, or else its part of a Cluster. It listens on
// no port, and costs nothing until it is first used.
type Builtin struct {
	// Dir holds the topics, unless Cluster is set.
	Dir     string
	Cluster *Cluster
	Limits  limits.Limits
	// Readers lists the subscriptions that a topic must keep its messages for, including any that have not begun.
	Readers func(namespace, topic string) []Reader

	mu     sync.Mutex
	server *server.Server
	conn   *connection
	closed bool
	// writable ends when the server fails to write to the disk, and has the cause.
	writable context.Context

	// resizing is held to create a topic, and to free space in one.
	resizing sync.Mutex
	receipts receipts
}

// Reader is a trigger's claim on the messages of its topic, or of its error topic.
type Reader struct {
	broker.Subscription
	Trigger string
	// Wants reports whether a message is meant for it.
	Wants func(api.Message) bool
}

// Namespace returns the topics of one namespace.
func (b *Builtin) Namespace(name string) (broker.Broker, error) { return b.open(name) }

// open starts the server and connects to it, if that is needed.
func (b *Builtin) open(name string) (_ *namespace, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errors.New("the built-in broker has stopped")
	}
	if b.Cluster != nil && (b.conn == nil || b.conn.alive.Err() != nil) {
		b.conn, err = b.Cluster.connect()
		b.writable = context.Background()
	} else if b.Cluster == nil {
		err = b.keepRunning()
	}
	if err != nil {
		return nil, err
	}
	n := &namespace{builtin: b, name: name, writable: b.writable}
	n.connection, n.prefix, n.receipts = b.conn, b.root()+name+".", &b.receipts
	n.ensure = n.create
	return n, nil
}

// root is what every subject begins with.
func (b *Builtin) root() string {
	if b.Cluster != nil {
		return clusterRoot
	}
	return ""
}

func (b *Builtin) storeDir() string { return filepath.Join(b.Dir, "v1") }

func (b *Builtin) keepRunning() (err error) {
	// JetStream turns itself off when it may not write. A restart on a disk that is still
	// full would forget which messages are finished, and deliver them again.
	if b.server != nil && (!b.server.JetStreamEnabled() || b.writable.Err() != nil && b.hasSpace()) {
		b.stop()
	}
	if b.server == nil {
		if err := b.start(); err != nil {
			b.stop()
			return fmt.Errorf("starting the built-in broker in %s: %w", b.Dir, err)
		}
	}
	if b.conn == nil || b.conn.alive.Err() != nil {
		b.conn, err = connect("", nats.InProcessServer(b.server), nats.Timeout(time.Minute))
	}
	return err
}

func (b *Builtin) start() (err error) {
	const headerAllowance = 128 << 10
	b.server, err = server.NewServer(&server.Options{
		DontListen: true,
		NoSigs:     true,
		MaxPayload: int32(min(b.Limits.MessageBytes+headerAllowance, server.MAX_PENDING_SIZE)),
		SyncAlways: true,
	})
	if err != nil {
		return err
	}
	var log serverLog
	b.writable, log.diskFailed = context.WithCancelCause(context.Background())
	b.server.SetLogger(log, false, false)
	b.server.Start()
	// The server would reserve each topic's limit from MaxStore, and refuse to load topics
	// after that is lowered. Our own limits bound the disk instead.
	return b.server.EnableJetStream(&server.JetStreamConfig{
		StoreDir: b.storeDir(), MaxStore: math.MaxInt64 / 2, MaxMemory: 64 << 20,
		SyncAlways: true, SyncInterval: 2 * time.Minute,
	})
}

// Close stops the server for good.
func (b *Builtin) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.stop()
}

func (b *Builtin) stop() {
	if b.conn != nil {
		b.conn.js.Conn().Close()
	}
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
	b.server, b.conn = nil, nil
}
