package async

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/web"
)

// Export is api.Client's ExportCalls.
func (c *Calls) Export(namespaces []string, credentials bool) iter.Seq2[api.SavedCall, error] {
	filter := durable.Filter{Match: func(g durable.Group, state durable.State) bool {
		return state != durable.Succeeded && state != durable.Cancelled &&
			(len(namespaces) == 0 || slices.Contains(namespaces, g.Namespace))
	}}
	return func(yield func(api.SavedCall, error) bool) {
		for item, err := range c.queue.Read(filter) {
			if err == nil && item.Payload == nil { // It has just been deleted.
				continue
			}
			saved := api.SavedCall{AsyncCall: shown(item), HTTP: item.Payload, Key: item.Record.Key, Depth: item.Record.Depth}
			if err == nil {
				saved.Result, err = resultOf(item)
			}
			if saved.State == api.CallRunning {
				saved.State = api.CallWaiting
			}
			if !credentials {
				omitCredentials(&saved)
			}
			if !yield(saved, err) || err != nil {
				return
			}
		}
	}
}

func omitCredentials(saved *api.SavedCall) {
	saved.HTTP, saved.Omitted = withoutCredentials(saved.HTTP)
	if saved.Result == nil {
		return
	}
	for name := range saved.Result.Header {
		if isCredential(name) {
			delete(saved.Result.Header, name)
		}
	}
}

// Import is one batch of api.Client's ImportCalls. It stores none of a batch that has a malformed call.
func (c *Calls) Import(calls []api.SavedCall, paused bool) (added int, err error) {
	for _, saved := range calls {
		if err := checkSaved(saved); err != nil {
			return 0, web.Errorf(http.StatusBadRequest, "call %q cannot be imported: %v", saved.ID, err)
		}
	}
	var receipts []durable.Receipt[record]
	for _, saved := range calls {
		var receipt durable.Receipt[record]
		if receipt, err = c.restore(saved, paused); err != nil {
			break
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		if failure := receipt.Wait(); failure != nil {
			err = cmp.Or(err, explain(failure, durable.Owner{}))
		} else if !receipt.Repeat {
			added++
		}
	}
	return added, err
}

func checkSaved(saved api.SavedCall) error {
	_, badTarget := api.ParseTarget(saved.Function)
	switch {
	case !IsID(saved.ID):
		return errors.New("that is not the id of a call")
	case saved.Namespace == "" || saved.Function == "" || badTarget != nil:
		return errors.New("it must name a namespace and a function")
	case !slices.Contains([]api.CallState{api.CallWaiting, api.CallPaused, api.CallFailed}, saved.State):
		return errors.New("its state must be waiting, paused or failed")
	case saved.Attempts < 0:
		return errors.New("its number of attempts is negative")
	}
	_, err := decode(saved.HTTP)
	return err
}

func (c *Calls) restore(saved api.SavedCall, paused bool) (durable.Receipt[record], error) {
	r := record{AsyncCall: saved.AsyncCall, Key: saved.Key, Depth: saved.Depth, RequestBytes: int64(len(saved.HTTP))}
	r.Request, r.Result, r.LastError = nil, nil, trigger.Brief(r.LastError)
	r.Start = later(r.Due, time.Now().UTC())
	if r.State != api.CallFailed && paused {
		r.State = api.CallPaused
	} else if r.State != api.CallFailed {
		r.State = api.CallWaiting
	}
	var result []byte
	if saved.Result != nil {
		result, _ = json.Marshal(saved.Result)
		r.ResultBytes = countedBytes(saved.Result, result)
	}
	receipt, err := c.queue.Add(r, saved.HTTP, result)
	if err == nil && receipt.Record.ID != r.ID { // A call that was made here has the key, and this one is still owed.
		r.Key = ""
		receipt, err = c.queue.Add(r, saved.HTTP, result)
	}
	return receipt, explain(err, r.owner())
}
