package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/coder/websocket"
)

// A task is a shell command that runs once with a function's code, variables and data. Its caller and the process
// that runs it exchange TaskFrames over a WebSocket, as JSON, one a line.

const (
	// TaskWindow is how many frames of input may await their Taken. So a command that reads nothing holds up no signal.
	TaskWindow = 16
	// TaskChunk is the most input or output in one frame.
	TaskChunk = 32 << 10
	// maxTaskFrame leaves room for a command of the largest size with every byte escaped.
	maxTaskFrame = 256 << 10
)

// Task says what to run.
type Task struct {
	// Command is for a shell.
	Command string `json:"command,omitempty"`
	// Terminal, if set, takes the place of all three standard streams.
	Terminal *Terminal `json:"terminal,omitempty"`
	// Timer names the timer whose tick this is. The output then goes to the function's log too, and a release
	// that needs the function's data may cut the command short.
	Timer string `json:"timer,omitempty"`
}

// Validate refuses a command that no shell could be given, and a name that no timer has.
func (t Task) Validate() error {
	if !isCommand(t.Command) {
		return errors.New("a command is shell text of at most 32 KiB")
	}
	if t.Timer != "" && len(validateName(nil, t.Timer)) > 0 {
		return errors.New("that is not the name of a timer")
	}
	return nil
}

// Terminal describes the caller's.
type Terminal struct {
	// Type is the value of TERM.
	Type    string `json:"type,omitempty"`
	Columns uint16 `json:"columns"`
	Rows    uint16 `json:"rows"`
}

// TaskFrame has at most one field set. An empty one keeps proxies from closing an idle connection.
type TaskFrame struct {
	// The caller sends these, and Start or Stop first. Stop is from the executor, and asks the command to end.
	Start      *Task     `json:"start,omitempty"`
	Stop       bool      `json:"stop,omitempty"`
	Input      []byte    `json:"input,omitempty"`
	EndOfInput bool      `json:"endOfInput,omitempty"`
	Resize     *Terminal `json:"resize,omitempty"`
	// Signal is a name such as "SIGINT".
	Signal string `json:"signal,omitempty"`

	// The caller gets these. Waiting says why the command has not started yet.
	Waiting string `json:"waiting,omitempty"`
	Started bool   `json:"started,omitempty"`
	Stdout  []byte `json:"stdout,omitempty"`
	Stderr  []byte `json:"stderr,omitempty"`
	Taken   bool   `json:"taken,omitempty"`
	// The last is Exit or Error. A signal makes the code 128 and its number, as in a shell.
	Exit  *int   `json:"exit,omitempty"`
	Error string `json:"error,omitempty"`
}

// TaskConn carries frames. Any goroutine may send, and one at a time may receive.
type TaskConn struct {
	stream  io.ReadWriteCloser
	limit   *io.LimitedReader
	decoder *json.Decoder
	sending sync.Mutex
}

// NewTaskConn takes over a stream.
func NewTaskConn(stream io.ReadWriteCloser) *TaskConn {
	limit := &io.LimitedReader{R: stream}
	return &TaskConn{stream: stream, limit: limit, decoder: json.NewDecoder(limit)}
}

// Send blocks while the other side takes nothing.
func (c *TaskConn) Send(frame TaskFrame) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return json.NewEncoder(c.stream).Encode(frame)
}

// Receive waits for the next frame.
func (c *TaskConn) Receive() (frame TaskFrame, err error) {
	c.limit.N = maxTaskFrame
	err = c.decoder.Decode(&frame)
	return frame, err
}

// Close does not wait. Whoever has sent the last frame leaves it to the other side, or that frame could be lost.
func (c *TaskConn) Close() { _ = c.stream.Close() }

// DialTask opens a connection to a handler that calls AcceptTask. The transport may be nil.
func DialTask(ctx context.Context, transport http.RoundTripper, url, token string) (*TaskConn, error) {
	client := &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	options := &websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{TokenHeader: {token}}}
	socket, response, err := websocket.Dial(ctx, url, options)
	if err != nil && response != nil && response.StatusCode >= http.StatusMultipleChoices {
		return nil, responseError(response)
	} else if err != nil {
		return nil, err
	}
	return overSocket(socket), nil
}

// AcceptTask has answered the request if it fails.
func AcceptTask(w http.ResponseWriter, r *http.Request) (*TaskConn, error) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil, err
	}
	return overSocket(socket), nil
}

func overSocket(socket *websocket.Conn) *TaskConn {
	return NewTaskConn(socketStream{websocket.NetConn(context.Background(), socket, websocket.MessageText), socket})
}

// socketStream closes without the handshake, which would wait for a side that may be gone.
type socketStream struct {
	io.ReadWriter
	socket *websocket.Conn
}

func (s socketStream) Close() error { return s.socket.CloseNow() }
