package ui

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/server/api"
)

type (
	// liveMsg also says that the connection is there.
	liveMsg api.Live
	// objectsMsg has every object of a kind.
	objectsMsg struct {
		kind    api.Kind
		objects []api.Object
	}
	trafficMsg []api.Traffic
	lostMsg    struct{ cause error }
)

var triggerKinds = []api.Kind{api.KindHTTPTrigger, api.KindTimeTrigger,
	api.KindMessageQueueTrigger, api.KindKubernetesWatchTrigger}

const retryDelay = 500 * time.Millisecond

// follow sends what happens in every namespace until ctx ends, connecting again whenever it must.
func follow(ctx context.Context, connect func(context.Context) (*api.Client, error), send func(tea.Msg)) {
	for ; ctx.Err() == nil; time.Sleep(retryDelay) {
		client, err := connect(ctx)
		if err != nil {
			send(lostMsg{err})
			continue
		}
		watches, ctx := errgroup.WithContext(ctx)
		watches.Go(func() error { return followLive(ctx, client, send) })
		watches.Go(func() error { return followTraffic(ctx, client, send) })
		watches.Go(func() error { return followHistory(ctx, client, send) })
		watches.Go(func() error { return followRuns(ctx, client, send) })
		for _, kind := range slices.Concat(triggerKinds, []api.Kind{api.KindFunction, api.KindEnvironment, api.KindPackage}) {
			watches.Go(func() error { return followKind(ctx, client, kind, send) })
		}
		send(lostMsg{watches.Wait()})
	}
}

func followLive(ctx context.Context, client *api.Client, send func(tea.Msg)) error {
	for live, err := range client.WatchLive(ctx, "") {
		if err != nil {
			return err
		}
		send(liveMsg(live))
	}
	return errors.New("the server ended the watch")
}

func followTraffic(ctx context.Context, client *api.Client, send func(tea.Msg)) error {
	return poll(ctx, time.Second, send, func() (tea.Msg, error) {
		traffic, err := client.Traffic(ctx, "")
		return trafficMsg(traffic), err
	})
}

// poll ignores failures, as the watches report a lost connection.
func poll(ctx context.Context, interval time.Duration, send func(tea.Msg), read func() (tea.Msg, error)) error {
	for ticks := time.Tick(interval); ; {
		if message, err := read(); err == nil {
			send(message)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

// followKind gathers changes for a moment, so that a thousand of them cost one redraw.
func followKind(ctx context.Context, client *api.Client, kind api.Kind, send func(tea.Msg)) error {
	const gather = 30 * time.Millisecond
	var mu sync.Mutex
	objects, listed, due := map[types.UID]api.Object{}, false, false
	flush := func() {
		mu.Lock()
		defer mu.Unlock()
		due = false
		send(objectsMsg{kind, slices.Collect(maps.Values(objects))})
	}
	for change, err := range client.Objects(kind).Watch(ctx, "") {
		if err != nil {
			return err
		}
		mu.Lock()
		switch change.Type {
		case watch.Bookmark:
			listed = true
		case watch.Deleted:
			delete(objects, change.Object.GetUID())
		default:
			if pkg, ok := change.Object.(*api.Package); ok {
				// No view shows the code, and there may be a great deal of it.
				for _, archive := range []*api.Archive{&pkg.Spec.Source, &pkg.Spec.Deployment} {
					if len(archive.Literal) > 0 {
						archive.URL, archive.Literal = "(inline)", nil
					}
				}
			}
			objects[change.Object.GetUID()] = change.Object
		}
		if listed && !due {
			due = true
			time.AfterFunc(gather, flush)
		}
		mu.Unlock()
	}
	return nil
}
