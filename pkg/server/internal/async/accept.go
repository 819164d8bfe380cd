package async

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/trigger"
	"fission.local/fission/pkg/server/internal/web"
)

// Submission is a call that is yet to be stored.
type Submission struct {
	// ID comes from NewID. The submitter chooses it, so that a submission whose answer was lost can be repeated.
	ID                                 string
	Namespace, Function, Route, Caller string
	IdempotencyKey                     string
	Delay                              time.Duration
	// Request is as HTTP/1.1 writes it, which keeps every byte of its path and headers.
	Request []byte
}

// NewID is 130 random bits.
func NewID() string { return strings.ToLower(rand.Text()) }

// IsID reports whether text could have come from NewID.
func IsID(text string) bool {
	return len(text) >= 26 && len(text) <= 64 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// digest scopes a key to a route if there is one, since a route may choose another function for the repeat.
func (s *Submission) digest() string {
	if s.IdempotencyKey == "" {
		return ""
	}
	scope := cmp.Or(s.Route, "function "+s.Function)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Namespace, scope, s.Caller, s.IdempotencyKey))
	return base64.RawStdEncoding.EncodeToString(sum[:18])
}

func (s *Submission) record() record {
	now := time.Now().UTC()
	return record{
		AsyncCall: api.AsyncCall{
			ID: s.ID, Namespace: s.Namespace, Function: s.Function, Route: s.Route, Caller: s.Caller,
			State: api.CallWaiting, Created: now, Due: now.Add(s.Delay),
		},
		Key: s.digest(), Start: now.Add(s.Delay),
	}
}

// Accept returns once the call is on disk. For a repeated id or idempotency key, it returns the first call.
func (c *Calls) Accept(s Submission) (api.AsyncCall, error) { return c.add(s.record(), s.Request) }

// Keep stores the call that a queue trigger makes for a message. With a cause it is kept as
// failed, after that many attempts. With none it runs.
func (c *Calls) Keep(obj *api.MessageQueueTrigger, request trigger.Call, attempts int, cause error) error {
	s := Submission{ID: NewID(), Namespace: obj.Namespace, Function: trigger.TargetOf(obj).String()}
	kept := s.record()
	if kept.Trigger = obj.Name; cause != nil {
		kept.State, kept.Attempts, kept.LastError = api.CallFailed, attempts, trigger.Brief(cause.Error())
		kept.Due, kept.Finished = time.Time{}, kept.Created
	}
	_, err := c.add(kept, encodePost(request.Header, request.Body))
	return err
}

func (c *Calls) add(r record, request []byte) (api.AsyncCall, error) {
	if err := c.lock(); err != nil {
		return api.AsyncCall{}, err
	}
	if first := cmp.Or(c.byID[r.ID], c.byKey[r.Key]); first != nil {
		state, written := first.AsyncCall, first.written
		c.mu.Unlock()
		return state, diskError(written.wait())
	}
	if r.RequestBytes = int64(len(request)); len(request) > c.disk.maxValueBytes() {
		c.mu.Unlock()
		return api.AsyncCall{}, web.Errorf(http.StatusRequestEntityTooLarge,
			"the call, with its headers, is larger than the %d bytes that NATS takes (max_payload)", c.disk.maxValueBytes())
	}
	if err := c.makeRoom(c.queueOf(r.owner()), r.size(), r.State == api.CallFailed); err != nil {
		c.mu.Unlock()
		return api.AsyncCall{}, err
	}
	c.lastNumber++
	added := &call{record: r, number: c.lastNumber}
	c.insert(added)
	written := c.save(added, write{requests, added.number, request})
	c.mu.Unlock()

	err := written.wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if added.queue != nil && err != nil {
		c.remove(added)
	} else if added.queue != nil {
		c.schedule(added)
	}
	return r.AsyncCall, diskError(err)
}

func diskError(err error) error {
	if err == nil {
		return nil
	}
	return web.Errorf(http.StatusServiceUnavailable, "the calls cannot be written to their storage: %v", err)
}

func encodePost(header http.Header, body []byte) []byte {
	request := bytes.NewBufferString(fmt.Sprintf("POST / HTTP/1.1\r\nContent-Length: %d\r\n", len(body)))
	_ = header.Write(request)
	request.WriteString("\r\n")
	request.Write(body)
	return request.Bytes()
}

var errUnreadable = errors.New("the stored calls cannot be read now")

// request reads a call's request from disk.
func (c *Calls) request(number uint64) (trigger.Call, error) {
	stored, err := c.disk.get(requests, number)
	if err != nil {
		return trigger.Call{}, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	parsed, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(stored), 512))
	if err != nil {
		return trigger.Call{}, fmt.Errorf("reading the stored request: %w", err)
	}
	body, err := io.ReadAll(parsed.Body)
	return trigger.Call{
		Method: parsed.Method, Path: parsed.RequestURI, Host: parsed.Host, Header: parsed.Header, Body: body,
	}, err
}
