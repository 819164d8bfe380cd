package table

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// Path is where the executor serves the stream.
	Path = "/v1/table"
	// framing is the same for every api.Protocol so far.
	framing = "fission-table/1"
	// protocolParameter has the api.Protocol up to which a router enforces all that a table says.
	protocolParameter = "access"

	// Heartbeat is the longest that the executor stays silent. Every update gets a report.
	Heartbeat  = 3 * time.Second
	maxSilence = 5 * Heartbeat
)

// Stream is one end of a connection. One goroutine may send while another receives.
type Stream[In, Out any] struct {
	conn     io.Closer
	encoder  *json.Encoder
	decoder  *json.Decoder
	watchdog *time.Timer
}

// The two ends of a stream.
type (
	RouterEnd   = Stream[Update, Report]
	ExecutorEnd = Stream[Report, Update]
)

// NewStream speaks the protocol on a connection, and closes it if the other end falls silent.
func NewStream[In, Out any](conn io.ReadWriteCloser) *Stream[In, Out] {
	watchdog := time.AfterFunc(maxSilence, func() { _ = conn.Close() })
	return &Stream[In, Out]{conn, json.NewEncoder(conn), json.NewDecoder(conn), watchdog}
}

// Send writes a message.
func (s *Stream[In, Out]) Send(message *Out) error { return s.encoder.Encode(message) }

// Receive waits for a message.
func (s *Stream[In, Out]) Receive() (*In, error) {
	message := new(In)
	if err := s.decoder.Decode(message); err != nil {
		return nil, err
	}
	s.watchdog.Reset(maxSilence)
	return message, nil
}

// Close ends the stream, and any Send or Receive that is waiting.
func (s *Stream[In, Out]) Close() {
	s.watchdog.Stop()
	_ = s.conn.Close()
}

// Dial connects a router to the executor.
func Dial(ctx context.Context, executor web.Peer, router string) (*RouterEnd, error) {
	query := url.Values{"router": {router}, protocolParameter: {strconv.Itoa(api.Protocol)}}
	request, err := executor.NewRequest(ctx, http.MethodGet, Path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", framing)
	response, err := web.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the executor answered %s", response.Status)
	}
	return NewStream[Update, Report](response.Body.(io.ReadWriteCloser)), nil
}

// Accept answers Dial, and returns the router's name.
func Accept(w http.ResponseWriter, r *http.Request) (string, *ExecutorEnd, error) {
	// An earlier router would ignore checks that it does not know. It serves its last table until it is replaced.
	protocol, _ := strconv.Atoi(r.URL.Query().Get(protocolParameter))
	if r.Header.Get("Upgrade") != framing || protocol < api.Protocol {
		return "", nil, web.Errorf(http.StatusUpgradeRequired,
			"this executor feeds routers of protocol %d or later; upgrade them with: fission install", api.Protocol)
	}
	w.Header().Set("Connection", "Upgrade")
	w.Header().Set("Upgrade", framing)
	w.WriteHeader(http.StatusSwitchingProtocols)
	// A router sends nothing before its first update, so no buffered byte is left behind.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return "", nil, err
	}
	return r.URL.Query().Get("router"), NewStream[Report, Update](conn), nil
}
