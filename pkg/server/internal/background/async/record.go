package async

import (
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
)

// record is what is stored of a call, besides its request and its result. Its JSON is part of format v1.
type record struct {
	api.AsyncCall
	// Key is the digest of an idempotency key and its scope.
	Key string `json:"key,omitempty"`
	// Depth counts the call's ancestors.
	Depth int `json:"depth,omitempty"`
	// Start is when it was first due, or last retried by hand or resumed. Its age counts from then.
	Start        time.Time `json:"start"`
	RequestBytes int64     `json:"requestBytes"`
	ResultBytes  int64     `json:"resultBytes,omitempty"`
}

// overhead is what a call counts for besides its request and a successful result.
// It covers the record, the last cause and the start of a failed answer.
const overhead = 2 << 10

// The kinds of owner, as messages name them.
const (
	ofFunction = "function"
	ofTrigger  = "trigger"
	ofTimer    = "timer"
)

func (r record) owner() durable.Owner {
	switch {
	case r.Trigger != "":
		return durable.Owner{Namespace: r.Namespace, Kind: ofTrigger, Name: r.Trigger}
	case r.Timer != "":
		return durable.Owner{Namespace: r.Namespace, Kind: ofTimer, Name: r.Timer}
	}
	return durable.Owner{Namespace: r.Namespace, Kind: ofFunction, Name: api.FunctionOf(r.Function)}
}

var queueStates = map[api.CallState]durable.State{
	api.CallWaiting: durable.Waiting, api.CallRunning: durable.Running, api.CallPaused: durable.Paused,
	api.CallFailed: durable.Failed, api.CallSucceeded: durable.Succeeded, api.CallCancelled: durable.Cancelled,
}

// Summary is that of durable.Record.
func (r record) Summary() durable.Summary {
	summary := durable.Summary{
		ID: r.ID, Key: r.Key, Group: durable.Group{Owner: r.owner(), Target: r.Function},
		State: queueStates[r.State], At: r.Due, Bytes: overhead + r.RequestBytes + r.ResultBytes,
	}
	if r.State.Finished() {
		summary.At = r.Finished
	} else if r.State == api.CallWaiting && r.Attempts > 0 {
		summary.State = durable.Retrying
	}
	return summary
}

// shown is a call as users see it. A release may have made it due earlier than its record says.
func shown(item durable.Item[record]) api.AsyncCall {
	call := item.Record.AsyncCall
	if call.State == api.CallWaiting && call.Due.Sub(item.At) > time.Millisecond {
		call.Due = item.At
	}
	return call
}
