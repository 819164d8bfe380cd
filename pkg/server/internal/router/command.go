package router

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"time"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	// confirmTimeout leaves the host time to wait for a server that restarts.
	confirmTimeout = 10 * time.Second
	// detourTime is how long connections go through the host once the server's own port has been out of reach.
	detourTime = time.Minute
)

// command is the server of an instance that runs a command. Requests go straight to its port. As that may have passed
// to another function, the instance's host confirms each new connection, in the way that apphost describes.
type command struct {
	uid   string
	since time.Time
	host  *http.Transport

	mu sync.Mutex
	// address is as in apphost.ServerHeader, once known is set.
	address     string
	known       bool
	detourUntil time.Time
}

// newCommand returns nil for any other instance. Dial connects to the instance's own address.
func newCommand(listed table.Instance, uid string, dial func(context.Context) (net.Conn, error)) *command {
	if listed.Shape != workload.Command {
		return nil
	}
	return &command{uid: uid, since: time.Now(), host: &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 5 * time.Second, DisableCompression: true,
	}}
}

// open makes a new connection for the instance's requests.
func (i *instance) open(ctx context.Context) (net.Conn, error) {
	if i.command != nil {
		// The first try may only find out the address, or wait for the server to listen again.
		for range 2 {
			if conn, err := i.command.tryDirect(ctx, i.address); conn != nil || err != nil {
				return conn, err
			}
		}
	}
	return i.dial(ctx)
}

// reuseUntil is when a connection that is made now takes its last request. A command may move to $PORT after another
// port has been taken for its own, and only a new connection finds that out. The longer it has run, the less likely.
func (i *instance) reuseUntil(now time.Time) time.Time {
	if i.command == nil {
		return now.AddDate(100, 0, 0)
	}
	return now.Add(max(now.Sub(i.command.since), time.Second))
}

// tryDirect returns neither a connection nor an error if the instance lives, but the try has not reached its server.
func (c *command) tryDirect(ctx context.Context, instanceAddress string) (net.Conn, error) {
	c.mu.Lock()
	address, known, detoured := c.address, c.known, time.Now().Before(c.detourUntil)
	c.mu.Unlock()
	if !known {
		_, err := c.confirm(ctx, "")
		return nil, err
	}
	if address == "" || detoured {
		return nil, nil
	}
	target := address
	if port, inPod := strings.CutPrefix(address, ":"); inPod {
		host, _, _ := net.SplitHostPort(instanceAddress)
		target = net.JoinHostPort(host, port)
	}
	conn, err := web.Dial(ctx, "tcp", target)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		_, err := c.confirm(ctx, apphost.Refused)
		return nil, err
	case ctx.Err() != nil && err != nil:
		return nil, err
	case err != nil: // The server's backlog is full, or the network lets only the instance's own port through.
		c.mu.Lock()
		defer c.mu.Unlock()
		c.detourUntil = time.Now().Add(detourTime)
		return nil, nil
	}
	confirmed, err := c.confirm(ctx, address)
	if !confirmed {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// confirm asks the host whether a connection that has been made to an address is one to its server.
func (c *command) confirm(ctx context.Context, connected string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	question := &http.Request{
		Method: http.MethodOptions, URL: &url.URL{Scheme: "http", Host: "instance", Opaque: "*"},
		Header: http.Header{gohost.UIDHeader: {c.uid}, apphost.ServerHeader: {connected}},
	}
	answer, err := c.host.RoundTrip(question.WithContext(ctx))
	if err != nil {
		return false, err
	}
	defer answer.Body.Close()
	if answer.Header[apphost.ServerHeader] == nil {
		return false, fmt.Errorf("its address now belongs to another function, which answers %s", answer.Status)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.address, c.known = answer.Header.Get(apphost.ServerHeader), true
	return answer.StatusCode == http.StatusNoContent, nil
}
