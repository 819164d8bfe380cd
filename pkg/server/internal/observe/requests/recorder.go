// Package requests keeps the record of calls that "fission inspect" shows. Each router has a Recorder, which
// sends what is worth keeping to the controller's Store.
package requests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// IntakePath is where the controller takes a Recorder's batches.
const IntakePath = "/internal/requests"

// batch holds records as log lines whose text is an api.Request, so that they are bounded,
// deduplicated, searched and deleted as logs are.
type batch struct {
	// Important holds the failed and the slow, and Sampled the rest.
	Important, Sampled []api.LogLine
	// Notes are for the functions' own logs.
	Notes []api.LogLine
}

const (
	sendInterval = 100 * time.Millisecond
	// maxPendingBytes bounds what waits for a controller that is away.
	maxPendingBytes = 16 << 20
)

// Recorder never blocks a request. A nil one records nothing.
type Recorder struct {
	router     string
	controller web.Peer
	due        chan struct{}

	mu      sync.Mutex
	pending batch
	bytes   int
	lost    workload.Losses
	last    time.Time
}

// NewRecorder returns a router's recorder, which sends while Run runs.
func NewRecorder(router string, controller web.Peer) *Recorder {
	return &Recorder{router: router, controller: controller, due: make(chan struct{}, 1)}
}

// Record keeps a call. A note also goes to the function's log.
func (r *Recorder) Record(request api.Request, important bool, note string) {
	if r == nil {
		return
	}
	text, _ := json.Marshal(request)
	function := api.FunctionOf(request.Function)
	line := api.LogLine{
		Namespace: request.Namespace, Function: function, Pod: request.Pod, Instance: "router/" + r.router + "/" + function,
		FunctionUID: request.FunctionUID, Platform: true, Text: string(text),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// The times of one instance's lines must increase.
	if line.Time = time.Now().UTC().Round(0); !line.Time.After(r.last) {
		line.Time = r.last.Add(time.Nanosecond)
	}
	r.last = line.Time
	switch {
	case important && r.bytes > maxPendingBytes:
		r.lost.Add(line)
		return
	case important:
		r.pending.Important = append(r.pending.Important, line)
	case r.bytes > maxPendingBytes/4:
		return
	default:
		r.pending.Sampled = append(r.pending.Sampled, line)
	}
	r.bytes += len(text) + len(note)
	if note != "" {
		line.RequestID, line.TraceID, line.Level = request.ID, request.TraceID, api.LevelWarn
		if request.Status >= http.StatusInternalServerError {
			line.Level = api.LevelError
		}
		line.Text = fmt.Sprintf("fission: request %s got %d: %s", request.ID, request.Status, note)
		r.pending.Notes = append(r.pending.Notes, line)
	}
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// Run sends until ctx ends, and then once more.
func (r *Recorder) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-r.due:
			time.Sleep(sendInterval)
		case <-ctx.Done():
		}
		r.mu.Lock()
		next := r.pending
		next.Notes = append(next.Notes, r.lost.Notices("the controller could not take the records of failed calls")...)
		r.pending, r.bytes, r.lost = batch{}, 0, workload.Losses{}
		r.mu.Unlock()
		for len(next.Important)+len(next.Sampled) > 0 && r.send(ctx, next) != nil && ctx.Err() == nil {
			time.Sleep(sendInterval)
		}
	}
}

func (r *Recorder) send(ctx context.Context, next batch) error {
	timeout := 10 * time.Second
	if ctx.Err() != nil {
		timeout = time.Second / 2
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	return r.controller.Call(ctx, http.MethodPost, IntakePath, next, nil)
}
