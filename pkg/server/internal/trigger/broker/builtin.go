package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"fission.local/fission/internal/limits"
)

// Builtin is a NATS server inside this process. It listens on no port, and costs
// nothing until it is first used.
type Builtin struct {
	// Dir holds the topics.
	Dir    string
	Limits limits.Limits
	// Readers names the subscriptions that a topic must keep its messages for,
	// including any that have not begun.
	Readers func(namespace, topic string) []string

	mu     sync.Mutex
	server *server.Server
	conn   *connection
	closed bool

	// housekeeping is held to make a topic, and to make room in one.
	housekeeping sync.Mutex
}

// Namespace returns the topics of one namespace.
func (b *Builtin) Namespace(name string) (Broker, error) {
	conn, err := b.connection()
	if err != nil {
		return nil, err
	}
	n := &namespace{jetStream{connection: conn, prefix: name + "."}, b, name}
	n.provide = n.create
	return n, nil
}

func (b *Builtin) connection() (_ *connection, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errors.New("the built-in broker has stopped")
	}
	// JetStream turns itself off when its disk fails it.
	if b.server != nil && !b.server.JetStreamEnabled() {
		b.stop()
	}
	if b.server == nil {
		if err := b.start(); err != nil {
			b.stop()
			return nil, fmt.Errorf("starting the built-in broker in %s: %w", b.Dir, err)
		}
	}
	if b.conn == nil || b.conn.alive.Err() != nil {
		b.conn, err = connect("", nats.InProcessServer(b.server), nats.Timeout(time.Minute))
	}
	return b.conn, err
}

func (b *Builtin) start() (err error) {
	const headerRoom = 128 << 10
	b.server, err = server.NewServer(&server.Options{
		DontListen: true,
		NoSigs:     true,
		MaxPayload: int32(min(b.Limits.MessageBytes+headerRoom, server.MAX_PENDING_SIZE)),
		SyncAlways: true,
	})
	if err != nil {
		return err
	}
	b.server.SetLogger(serverLog{}, false, false)
	b.server.Start()
	// The server would reserve each topic's limit from MaxStore, and refuse to load topics
	// after that is lowered. Our own limits bound the disk instead.
	return b.server.EnableJetStream(&server.JetStreamConfig{
		StoreDir: filepath.Join(b.Dir, "v1"), MaxStore: math.MaxInt64 / 2, MaxMemory: 64 << 20, SyncAlways: true, SyncInterval: 2 * time.Minute,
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

// serverLog passes on what may need attention.
type serverLog struct{}

func (serverLog) Noticef(string, ...any)           {}
func (serverLog) Debugf(string, ...any)            {}
func (serverLog) Tracef(string, ...any)            {}
func (serverLog) Warnf(format string, v ...any)    { slog.Warn("broker: " + fmt.Sprintf(format, v...)) }
func (serverLog) Errorf(format string, v ...any)   { slog.Error("broker: " + fmt.Sprintf(format, v...)) }
func (l serverLog) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
