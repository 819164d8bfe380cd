package boltstore

import (
	"context"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
)

// historyBytes bounds the events kept for watchers. One that falls further behind lists again.
const historyBytes = 4 << 20

type event struct {
	version uint64
	change  watch.EventType
	key     api.Key
	encoded []byte
}

// history holds the latest events. Each watcher reads it at its own pace, so none can hold up a write.
type history struct {
	grown notify.Signal

	mu        sync.Mutex
	forgotten uint64  // The version before the first of events.
	events    []event // Their versions are consecutive.
	bytes     int
}

func (h *history) add(e event) {
	h.mu.Lock()
	h.events = append(h.events, e)
	h.bytes += len(e.encoded)
	for h.bytes > historyBytes && len(h.events) > 1 {
		h.forgotten = h.events[0].version
		h.bytes -= len(h.events[0].encoded)
		h.events = h.events[1:]
	}
	h.mu.Unlock()
	h.grown.Raise()
}

func (h *history) after(version uint64) ([]event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if version < h.forgotten {
		return nil, apierrors.NewResourceExpired("the watch fell too far behind")
	}
	// A list can see a commit a moment before its event is added.
	return h.events[min(version-h.forgotten, uint64(len(h.events))):], nil
}

// Watch implements store.Store.
func (s *Store) Watch(ctx context.Context, kind api.Kind, namespace, resourceVersion string) (watch.Interface, error) {
	version, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return nil, apierrors.NewBadRequest("a watch needs the resourceVersion of a list")
	}
	if _, err := s.history.after(version); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	w := &watcher{kind: kind, namespace: namespace, results: make(chan watch.Event), stop: stop}
	go func() {
		defer close(w.results)
		if err := w.follow(ctx, &s.history, version); ctx.Err() == nil {
			status := apierrors.NewResourceExpired(err.Error()).Status()
			_ = w.send(ctx, watch.Event{Type: watch.Error, Object: &status})
		}
	}()
	return w, nil
}

type watcher struct {
	kind      api.Kind
	namespace string
	results   chan watch.Event
	stop      context.CancelFunc
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.results }
func (w *watcher) Stop()                          { w.stop() }

func (w *watcher) follow(ctx context.Context, h *history, version uint64) error {
	for {
		grown := h.grown.Next()
		events, err := h.after(version)
		if err != nil {
			return err
		}
		for _, e := range events {
			version = e.version
			if e.key.Kind != w.kind || w.namespace != "" && e.key.Namespace != w.namespace {
				continue
			}
			obj, err := decode(w.kind, e.encoded)
			if err == nil {
				err = w.send(ctx, watch.Event{Type: e.change, Object: obj})
			}
			if err != nil {
				return err
			}
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watcher) send(ctx context.Context, e watch.Event) error {
	select {
	case w.results <- e:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
