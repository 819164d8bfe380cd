package router

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// The request is written and the answer read on the handler's own goroutine. That is faster
// than http.Transport, which would also send some requests a second time by itself.

// maxHeaderBytes bounds all that comes before the body of an answer.
const maxHeaderBytes = 1 << 20

var errHeadersTooLarge = errors.New("the headers of the function's answer are larger than the limit of 1 MiB")

type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// outcome is how one attempt on one instance ended. The zero value is success.
type outcome struct {
	failure *failure
	fault   table.Fault
	// unsent means that the function cannot have received the request, which may be tried again.
	unsent bool
}

// exchange is one attempt, from the moment that it has a connection.
type exchange struct {
	*call
	grant
	conn   *connection
	buffer *buffer
	upload *upload
}

func (c *call) forward(g grant) outcome {
	ctx, now, keep := c.request.Context(), time.Now(), keepOwn
	if g.entry.Foreign && isLoadEndpoint(c.path) {
		return failed(http.StatusNotFound, "the environment's image keeps this path for itself", "")
	}
	if !g.entry.KeepsConnections || g.instance.command != nil {
		keep = keepForeign
	}
	conn, err := g.instance.connect(ctx, now, keep)
	if ctx.Err() != nil && err != nil {
		return outcome{failure: callerLeft}
	} else if err != nil {
		fault, ours := g.instance.dialFault(err)
		return outcome{unreachable(err), fault, !ours}
	}
	x := exchange{call: c, grant: g, conn: conn, buffer: buffers.Get().(*buffer)}
	defer buffers.Put(x.buffer)
	deadline := now.Add(g.entry.Timeout)
	_ = conn.SetDeadline(deadline)
	c.request.OnLeaving(conn.interrupt)
	result, reusable := x.run()
	goesOn := result.failure == callerLeft && c.status == 0
	if x.upload != nil {
		whole := x.upload.finish(reusable || goesOn)
		reusable, goesOn, deadline = reusable && whole, goesOn && whole, time.Now().Add(g.entry.Timeout)
	}
	stayed := c.request.Stayed()
	switch {
	case stayed && reusable && !conn.cut.Load() && conn.reader.Buffered() == 0:
		g.instance.keep(conn, time.Now())
	case goesOn:
		c.abandoned = &abandoned{g, conn, deadline}
	default:
		_ = conn.Close()
	}
	return result
}

func failed(status int, message, cause string) outcome {
	return outcome{failure: &failure{status, message, cause}}
}

func unreachable(err error) *failure {
	return &failure{http.StatusBadGateway, "the function's instance cannot be reached", err.Error()}
}

func (x *exchange) run() (result outcome, reusable bool) {
	if written, err := x.conn.Write(append(x.appendHead(x.buffer[:0], x.identity), x.body...)); written == 0 {
		return outcome{failure: unreachable(err), unsent: true}, false
	}
	if x.streamed {
		x.upload = x.startUpload()
	}
	response, err := x.readResponse()
	switch {
	case errors.Is(err, errHeadersTooLarge):
		return failed(http.StatusBadGateway, err.Error(), ""), false
	case err != nil:
		return x.broken(err), false
	case response.Status == http.StatusMisdirectedRequest && response.Header.Get("X-Fission-Misdirected") != "":
		moved := errors.New("its address now belongs to another function")
		return outcome{unreachable(moved), table.Unreachable, !x.streamed}, false
	case response.Status == http.StatusSwitchingProtocols:
		return x.switchProtocols(response.Standard), false
	}
	result = x.relay(response)
	return result, result.failure == nil && !response.Close
}

// readResponse passes on informational answers, and returns the first that is not one.
func (x *exchange) readResponse() (*http1.Answer, error) {
	x.conn.allowance.N = maxHeaderBytes
	defer func() { x.conn.allowance.N = math.MaxInt64 }()
	for response := &x.conn.answer; ; {
		err := response.Read(x.conn.reader, x.request.Method)
		switch {
		case err != nil && x.conn.allowance.N == 0:
			return nil, errHeadersTooLarge
		case err != nil:
			return nil, err
		case response.Status < http.StatusContinue:
			return nil, fmt.Errorf("%d is not an HTTP status", response.Status)
		case response.Status >= http.StatusOK || response.Status == http.StatusSwitchingProtocols:
			return response, nil
		case response.Status == http.StatusEarlyHints:
			x.writer.Header()["Link"] = response.Header.Values("Link")
			x.writer.WriteHeader(response.Status)
			x.writer.Header().Del("Link")
		}
	}
}

// relay copies the answer piece by piece. The wait for each piece is bounded and,
// unless the function says so, not that for all of them, so a stream lasts as long as it flows.
func (x *exchange) relay(response *http1.Answer) outcome {
	x.copyHeaders(response)
	x.status = response.Status
	now := time.Now()
	pace := paceOf(x.entry, now)
	if x.upload != nil {
		x.upload.setTimeout(pace.pause)
		x.upload.closeIfEarly()
	}
	_ = x.control.SetWriteDeadline(now.Add(pace.pause))
	x.writer.WriteHeader(response.Status)
	if response.ContentLength < 0 && x.conn.reader.Buffered() == 0 {
		_ = x.control.Flush()
	}
	if response.ContentLength < 0 && x.entry.Single {
		defer x.limitStream()()
	}
	for {
		// This would undo the deadline by which a caller's leaving ends the read, so look for that afterwards.
		_ = x.conn.SetDeadline(pace.next(now))
		if x.request.Context().Err() != nil {
			return outcome{failure: callerLeft}
		}
		n, readErr := response.Body.Read(x.buffer[:])
		_ = x.control.SetWriteDeadline(time.Now().Add(pace.pause))
		if n > 0 {
			if _, err := x.writer.Write(x.buffer[:n]); err != nil {
				return outcome{failure: callerLeft}
			}
		}
		switch {
		case errors.Is(readErr, io.EOF):
			x.copyTrailer(response.Trailer())
			return outcome{}
		case errors.Is(readErr, os.ErrDeadlineExceeded) && x.entry.Streaming != nil && x.request.Context().Err() == nil:
			return x.streamEnded(pace)
		case readErr != nil && x.conn.cut.Load():
			return x.streamCut()
		case readErr != nil:
			return x.broken(readErr)
		}
		_ = x.control.Flush()
		now = time.Now()
	}
}

// broken explains why reading from the instance failed.
func (x *exchange) broken(err error) outcome {
	if x.upload != nil {
		if cause := x.upload.callerFault(); cause != nil {
			return outcome{failure: brokenBody(cause)}
		}
	}
	if x.request.Context().Err() != nil {
		return outcome{failure: callerLeft}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		result := failed(http.StatusGatewayTimeout,
			fmt.Sprintf("the function did not answer within its timeout of %s (--fntimeout)", x.entry.Timeout), "")
		if x.status == 0 {
			// The process may be stuck for good. Replacing it costs little, and loses no request.
			result.fault = table.TimedOut
		}
		return result
	}
	if web.HostIsGone(err) {
		return outcome{failure: unreachable(err), fault: table.Unreachable}
	}
	// A dying process closes its sockets a moment before the executor can say why it died.
	const wait = 2 * time.Second
	select {
	case <-x.instance.alive.Done():
		return failed(http.StatusBadGateway, "the function's process ended before it had answered",
			context.Cause(x.instance.alive).Error())
	case <-time.After(wait):
		return failed(http.StatusBadGateway, "the function broke off its answer", err.Error())
	}
}

// switchProtocols joins the two connections, as for a WebSocket, until either ends.
func (x *exchange) switchProtocols(response *http.Response) outcome {
	if x.upgrade() == "" || x.streamed {
		return failed(http.StatusBadGateway, "the function switched protocols, which the caller did not ask for", "")
	}
	caller, buffered, err := x.control.Hijack()
	if err != nil {
		return failed(http.StatusInternalServerError, "this connection cannot switch protocols", err.Error())
	}
	defer caller.Close()
	x.status = response.StatusCode
	conn := x.conn
	_ = conn.SetDeadline(time.Time{})
	var received io.Reader = buffered.Reader
	if x.entry.Streaming != nil {
		paced := pacedSocket{caller, received, x.conn, paceOf(x.entry, time.Now())}
		caller, received = paced, paced
	}
	response.Header.Set(api.RequestIDHeader, x.id)
	if response.Write(caller) != nil {
		return outcome{}
	}
	var copies sync.WaitGroup
	copies.Go(func() {
		_, _ = io.Copy(conn, received)
		_ = conn.Close()
	})
	if strings.EqualFold(x.upgrade(), "websocket") {
		defer x.afterLeaving(goodbyeGrace, func() { _, _ = caller.Close(), conn.Conn.Close() })()
		x.webSockets.relay(x.instance.leaving, caller, x.conn.reader, x.buffer[:])
	} else {
		defer x.afterLeaving(streamGrace, func() { _, _ = caller.Close(), conn.Conn.Close() })()
		_, _ = io.CopyBuffer(caller, x.conn.reader, x.buffer[:])
	}
	_ = caller.Close()
	_ = x.conn.Close()
	copies.Wait()
	return outcome{}
}
