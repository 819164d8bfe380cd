package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"fission.local/fission/internal/retry"
)

// clusterRoot keeps the built-in broker's subjects apart from others in the same cluster.
const clusterRoot = "fission.topics.v1."

// Cluster is the user's own NATS, where an installation with no volume keeps its topics, calls, runs and keys.
type Cluster struct {
	// URL may name several servers, with commas between.
	URL string
	// Secret has the credentials, as a trigger's does.
	Secret map[string][]byte
	// Leads asks whether this process still leads the installation, and must not answer from memory.
	// It is nil where no other process can write.
	Leads func(context.Context) (bool, error) `json:"-"`
}

// connect moves to another server of the cluster by itself, within seconds of losing one.
func (c Cluster) connect() (*connection, error) {
	options, err := credentials(c.Secret)
	if err != nil && c.Secret != nil {
		return nil, fmt.Errorf("the secret for NATS: %w", err)
	}
	conn, err := connect(c.URL, append(options,
		func(o *nats.Options) error { o.AllowReconnect = true; return nil },
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.PingInterval(2*time.Second),
		nats.Timeout(2*time.Second), nats.FlusherTimeout(10*time.Second))...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS at %s: %w", c.URL, err)
	}
	// Earlier ones cannot expire a single message, which is how a call is deleted.
	if version := conn.js.Conn().ConnectedServerVersion(); semver.Compare("v"+version, "v2.11.0") < 0 {
		conn.js.Conn().Close()
		return nil, fmt.Errorf("NATS at %s is version %s, and must be 2.11 or later", c.URL, version)
	}
	return conn, nil
}

// Connect returns a connection, which the caller closes.
func (c Cluster) Connect() (jetstream.JetStream, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, err
	}
	return conn.js, nil
}

// Replicas is how many servers keep each stream of ours. Three is the least that survives the loss of one.
func Replicas(js jetstream.JetStream) int {
	if js.Conn().ConnectedClusterName() == "" && js.Conn().IsConnected() {
		return 1
	}
	return 3
}

// CheckReplicated refuses a server that is no part of a cluster.
func (c Cluster) CheckReplicated() error {
	js, err := c.Connect()
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	if Replicas(js) == 1 {
		return fmt.Errorf("NATS at %s is a single server, so a crash of its machine can lose messages and calls "+
			"that were accepted; use a cluster of three, or add --nats-single-server", c.URL)
	}
	return nil
}

// Persist repeats an attempt while the cluster may be choosing new leaders after the loss of a server.
func Persist(ctx context.Context, attempt func(context.Context) error) (err error) {
	waiting, giveUp := context.WithTimeout(ctx, 25*time.Second)
	defer giveUp()
	timeout := time.Second
	retry.Until(waiting, 200*time.Millisecond, func() bool {
		timeout += time.Second
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = attempt(limited)
		return !isTransient(err)
	})
	return err
}

func isTransient(err error) bool {
	if refused(err, server.JSStreamDuplicateMessageConflict) { // The last attempt is still being stored.
		return true
	}
	if refused(err, server.JSStreamWrongLastSequenceErrF) { // A message before it was lost, or another came between.
		return true
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code == 503 && !noSpace(err) && !strings.Contains(refusal.Description, "not enabled")
	}
	// The library passes on the error of a write to a server that has just gone, and then connects to another.
	if broken, ok := errors.AsType[*net.OpError](err); ok && broken.Op == "write" {
		return true
	}
	for _, transient := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected, nats.ErrReconnectBufExceeded,
		jetstream.ErrNoStreamResponse, jetstream.ErrNoHeartbeat, errNoJetStream,
	} {
		if errors.Is(err, transient) {
			return true
		}
	}
	return false
}
