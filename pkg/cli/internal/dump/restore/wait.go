package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/cli/internal/dump/snapshot"
	"fission.local/fission/pkg/server/api"
)

// settling is how long functions that only a user can mend are given to prove otherwise,
// as a condition follows the write that changes it by a moment.
const settling = 3 * time.Second

// Wait waits for functions to be ready, and returns a line for each that is not.
func Wait(ctx context.Context, client *api.Client, functions []snapshot.ID, timeout time.Duration, progress snapshot.Progress) ([]string, error) {
	waiting, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	w := &waiter{wanted: map[snapshot.ID]bool{}, unready: map[snapshot.ID]string{}, hopeful: map[snapshot.ID]bool{}}
	for _, id := range functions {
		w.wanted[id], w.unready[id], w.hopeful[id] = true, "the server has not looked at it yet", true
	}
	settled := time.AfterFunc(timeout, stop)
	defer settled.Stop()
	for len(w.unready) > 0 && waiting.Err() == nil {
		for change, err := range api.Of[*api.Function](client).Watch(waiting, "") {
			if err != nil {
				pause(waiting, time.Second)
			} else if change.Type != watch.Bookmark && w.observe(change) {
				progress("%d of %d%s", len(functions)-len(w.unready), len(functions), w.lastFew())
				if settled.Stop(); len(w.hopeful) == 0 {
					settled.Reset(settling)
				}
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
	wanted  map[snapshot.ID]bool
	unready map[snapshot.ID]string
	// hopeful holds the unready functions that may become ready by themselves.
	hopeful map[snapshot.ID]bool
}

// observe reports whether the change concerns a function that is waited for.
func (w *waiter) observe(change api.Change[*api.Function]) bool {
	fn, id := change.Object, snapshot.IDOf(change.Object)
	if !w.wanted[id] {
		return false
	}
	delete(w.hopeful, id)
	switch ready := meta.FindStatusCondition(fn.Status.Conditions, api.ConditionReady); {
	case change.Type == watch.Deleted:
		w.unready[id] = "it has been deleted"
	case ready == nil || ready.ObservedGeneration != fn.Generation:
		w.unready[id], w.hopeful[id] = "the server has not looked at it yet", true
	case ready.Status == metav1.ConditionTrue:
		delete(w.unready, id)
	case slices.Contains([]string{"Building", "StartFailed", "CrashLoop"}, ready.Reason):
		w.unready[id], w.hopeful[id] = ready.Message, true
	default:
		w.unready[id] = ready.Message
	}
	return true
}

// lastFew names the stragglers, since one whose code cannot load is waited for until the timeout.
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
