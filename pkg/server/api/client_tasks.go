package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"
)

// taskHeartbeat is well within the idle timeouts of common proxies.
const taskHeartbeat = 20 * time.Second

// ErrTaskNotStarted marks the failure of a task whose command is not known to have begun.
var ErrTaskNotStarted = errors.New("the command was not started")

// TaskStreams connect a caller to its task. Only Out and Err must be set.
type TaskStreams struct {
	In       io.Reader
	Out, Err io.Writer
	// Waiting hears why the command has not started yet.
	Waiting func(reason string)
	// Started is called before any input is read or output written. It may go on sending signals and sizes.
	Started func(conn *TaskConn)
}

// Run runs a task with what a function serves, and returns its exit code. The command is ended if ctx ends.
func (c *Client) Run(ctx context.Context, function Reference, task Task, streams TaskStreams) (int, error) {
	address := c.URL + KindFunction.Path() + "/" + url.PathEscape(function.Name) + "/run?" +
		inNamespace(function.Namespace).Encode()
	conn, err := DialTask(ctx, c.Transport, address, c.Token)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrTaskNotStarted, err)
	}
	return conn.Run(ctx, task, streams)
}

// Run is the caller's side of a task. It closes the connection.
func (c *TaskConn) Run(ctx context.Context, task Task, streams TaskStreams) (code int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, c.Close)
	window, started := make(chan struct{}, TaskWindow), false
	err = c.Send(TaskFrame{Start: &task})
	go c.keepAlive(ctx)
	for err == nil {
		var frame TaskFrame
		frame, err = c.Receive()
		switch {
		case err != nil:
			err = cmp.Or(context.Cause(ctx), fmt.Errorf("the connection to the command broke: %w", err))
		case frame.Exit != nil:
			return *frame.Exit, nil
		case frame.Error != "":
			err = errors.New(frame.Error)
		case frame.Waiting != "" && streams.Waiting != nil:
			streams.Waiting(frame.Waiting)
		case frame.Started:
			started = true
			if streams.Started != nil {
				streams.Started(c)
			}
			go c.sendInput(ctx, streams.In, window)
		case frame.Taken && len(window) > 0:
			<-window
		case len(frame.Stdout) > 0:
			_, err = streams.Out.Write(frame.Stdout)
		case len(frame.Stderr) > 0:
			_, err = streams.Err.Write(frame.Stderr)
		}
	}
	if !started {
		err = fmt.Errorf("%w: %w", ErrTaskNotStarted, err)
	}
	return 0, err
}

func (c *TaskConn) keepAlive(ctx context.Context) {
	for beats := time.Tick(taskHeartbeat); ; {
		select {
		case <-beats:
			_ = c.Send(TaskFrame{}) // The receiver hears of a broken connection.
		case <-ctx.Done():
			return
		}
	}
}

// sendInput breaks the connection if the input cannot be read, or the command would take a part for the whole.
func (c *TaskConn) sendInput(ctx context.Context, in io.Reader, window chan<- struct{}) {
	for chunk := make([]byte, TaskChunk); in != nil; {
		count, err := in.Read(chunk)
		if count > 0 {
			select {
			case window <- struct{}{}:
				_ = c.Send(TaskFrame{Input: chunk[:count]})
			case <-ctx.Done():
				return
			}
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			c.Close()
			return
		}
	}
	_ = c.Send(TaskFrame{EndOfInput: true})
}
