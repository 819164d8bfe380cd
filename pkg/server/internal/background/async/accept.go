package async

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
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

// Accept returns once the call is on disk. For a repeated id or idempotency key it returns the first
// call, unless the key comes with another request, whose sender must not learn that call's id.
func (c *Calls) Accept(s Submission) (api.AsyncCall, error) {
	for {
		call, repeat, err := c.add(s.record(), s.Request)
		if err != nil || !repeat || call.ID == s.ID {
			return call, err
		}
		for first, err := range c.queue.Read(durable.Filter{ID: call.ID}) {
			switch {
			case err != nil:
				return api.AsyncCall{}, err
			case first.Payload == nil:
				return api.AsyncCall{}, web.Errorf(http.StatusServiceUnavailable, "the key's call is being deleted")
			case !s.repeats(first.Payload):
				return api.AsyncCall{}, web.Errorf(http.StatusUnprocessableEntity,
					"this Idempotency-Key was used for another request; give each request a key of its own")
			}
			return shown(first), nil
		}
		// The first call has just been deleted, so the key is free.
	}
}

// Keep stores the call that a queue trigger makes for a message, whatever its size. With a cause it is kept as
// failed, after that many attempts. With none it runs. After any error, such as ErrFull, the message has no copy here.
func (c *Calls) Keep(obj *api.MessageQueueTrigger, request trigger.Call, attempts int, cause error) error {
	s := Submission{ID: NewID(), Namespace: obj.Namespace, Function: trigger.TargetOf(obj).String()}
	kept := s.record()
	kept.Trigger = obj.Name
	if cause != nil {
		kept.State, kept.Attempts, kept.LastError = api.CallFailed, attempts, trigger.Brief(cause.Error())
		kept.Due, kept.Finished = time.Time{}, kept.Created
	}
	_, _, err := c.add(kept, encodePost(request.Header, request.Body))
	return err
}

func (c *Calls) add(r record, request []byte) (_ api.AsyncCall, repeat bool, _ error) {
	r.RequestBytes = int64(len(request))
	receipt, err := c.queue.Add(r, request, nil)
	if err == nil {
		err = receipt.Wait()
	}
	if err != nil {
		return api.AsyncCall{}, false, explain(err, r.owner())
	}
	return receipt.Record.AsyncCall, receipt.Repeat, nil
}
