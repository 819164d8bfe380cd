package restore

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/cli/internal/dump/snapshot"
	"fission.local/fission/pkg/server/api"
)

// How long a function that is not ready is given to prove otherwise.
const (
	// settling is for one that only a user can fix. Its condition may be a moment out of date.
	settling = 3 * time.Second
	// retrying is for one that has failed to start. It outlasts the executor's longest pause between tries.
	retrying = 12 * time.Second
	// untilTimeout is for one that is on its way.
	untilTimeout = time.Duration(math.MaxInt64)
)

const unseen = "the server has not looked at it yet"

// Wait waits for functions to be ready, and returns a line for each that is not.
func Wait(
	ctx context.Context, client *api.Client, functions []snapshot.ID, timeout time.Duration, progress snapshot.Progress,
) ([]string, error) {
	waiting, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	w := &waiter{unready: map[snapshot.ID]string{}, timeouts: map[snapshot.ID]time.Duration{}}
	for _, id := range functions {
		w.unready[id], w.timeouts[id] = unseen, untilTimeout
	}
	settled := time.AfterFunc(timeout, stop)
	defer settled.Stop()
	for len(w.unready) > 0 && waiting.Err() == nil {
		for change, err := range api.Of[*api.Function](client).Watch(waiting, "") {
			if err != nil {
				pause(waiting, time.Second)
			} else if change.Type != watch.Bookmark {
				if w.observe(change) {
					settled.Reset(w.longestTimeout())
				}
				progress("%d of %d%s", len(functions)-len(w.unready), len(functions), w.lastFew())
			}
			if len(w.unready) == 0 {
				break
			}
		}
	}
	var lines []string
	for id, why := range w.unready {
		lines = append(lines, fmt.Sprintf("%s: %s", id, why))
	}
	slices.Sort(lines)
	return lines, ctx.Err()
}

type waiter struct {
	unready map[snapshot.ID]string
	// timeouts says how long each function is waited for. It is zero for one that is ready.
	timeouts map[snapshot.ID]time.Duration
}

// observe reports whether the change alters how long a function is waited for. Failing once more does not.
func (w *waiter) observe(change api.Change[*api.Function]) bool {
	fn, id := change.Object, snapshot.IDOf(change.Object)
	before, wanted := w.timeouts[id]
	if !wanted {
		return false
	}
	switch ready := meta.FindStatusCondition(fn.Status.Conditions, api.ConditionReady); {
	case change.Type == watch.Deleted:
		w.unready[id], w.timeouts[id] = "it has been deleted", settling
	case ready == nil || ready.ObservedGeneration != fn.Generation:
		w.unready[id], w.timeouts[id] = unseen, untilTimeout
	case ready.Status == metav1.ConditionTrue:
		delete(w.unready, id)
		w.timeouts[id] = 0
	case ready.Reason == "Building":
		w.unready[id], w.timeouts[id] = ready.Message, untilTimeout
	case ready.Reason == "StartFailed" || ready.Reason == "CrashLoop":
		w.unready[id], w.timeouts[id] = ready.Message, retrying
	default:
		w.unready[id], w.timeouts[id] = ready.Message, settling
	}
	return w.timeouts[id] != before
}

func (w *waiter) longestTimeout() (longest time.Duration) {
	for id := range w.unready {
		if longest = max(longest, w.timeouts[id]); longest == untilTimeout {
			break
		}
	}
	return longest
}

// lastFew names the functions that are still awaited, once they are few.
func (w *waiter) lastFew() string {
	if len(w.unready) == 0 || len(w.unready) > 3 {
		return ""
	}
	var names []string
	for id := range w.unready {
		names = append(names, id.Name)
	}
	slices.Sort(names)
	return "; not yet " + strings.Join(names, ", ")
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
