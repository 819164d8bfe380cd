package queue

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

func (q *Queues) serveExport(w http.ResponseWriter, r *http.Request) error {
	access := apiserver.AccessOf(r.Context())
	if err := checkNamespace(access.Namespace); err != nil && access.Namespace != "" {
		return err
	}
	stream := web.NewStream(w)
	for _, record := range q.exportPositions(r.Context(), access.Sees) {
		stream.Send(record)
	}
	err := q.builtin.Export(r.Context(), access.Namespace, func(record api.QueueRecord) error {
		if access.Sees(record.Namespace) && !stream.Send(record) {
			return io.ErrClosedPipe
		}
		return nil
	})
	if err != nil {
		slog.Error("cannot read the topics for a dump", "error", err)
		panic(http.ErrAbortHandler) // After a normal end, the caller would think that it had every message.
	}
	return nil
}

func (q *Queues) exportPositions(ctx context.Context, wanted func(namespace string) bool) []api.QueueRecord {
	triggers := slices.DeleteFunc(store.All[*api.MessageQueueTrigger](q.host.Cache),
		func(obj *api.MessageQueueTrigger) bool {
			return !wanted(obj.Namespace) || !api.ReadsOutsideBroker(obj) || q.brokerName(obj) == ""
		})
	records := make([]api.QueueRecord, len(triggers))
	var asking errgroup.Group
	asking.SetLimit(32)
	for i, obj := range triggers {
		asking.Go(func() error {
			records[i] = api.QueueRecord{Namespace: obj.Namespace, Trigger: obj.Name, Positions: q.positions(ctx, obj)}
			return nil
		})
	}
	_ = asking.Wait()
	return slices.DeleteFunc(records, func(record api.QueueRecord) bool { return len(record.Positions) == 0 })
}

// positions asks a trigger's broker. If that does not answer, the status has them as they were seconds before.
func (q *Queues) positions(ctx context.Context, obj *api.MessageQueueTrigger) []api.QueuePosition {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	obj = obj.DeepCopy()
	b, err := q.open(ctx, obj)
	if err != nil {
		return obj.Status.Positions
	}
	defer b.Close()
	for _, subscription := range []broker.Subscription{q.subscriptionOf(obj), q.replayOf(obj)} {
		if subscription.Spec.Topic == "" {
			continue
		}
		if position, err := b.Position(ctx, subscription); err == nil && len(position.Next) > 0 {
			q.setPosition(obj, position)
		}
	}
	return obj.Status.Positions
}

func (q *Queues) serveImport(w http.ResponseWriter, r *http.Request) error {
	q.importing.Lock()
	defer q.importing.Unlock()
	in := &importer{Queues: q, access: apiserver.AccessOf(r.Context()), changes: map[string][]string{}}
	defer in.access.Record(in.changes)
	err := errors.Join(in.readAll(r.Context(), r.Body), in.closeTopic(context.WithoutCancel(r.Context())))
	if errors.Is(err, broker.ErrFull) || errors.Is(err, broker.ErrTooLarge) {
		return web.Errorf(http.StatusInsufficientStorage,
			"%v\nThe %d records before this one were restored; make room, and restore again for the rest", err, in.added)
	}
	if err != nil {
		return err
	}
	return web.JSON(w, http.StatusOK, api.Affected{Count: in.added})
}

// importer takes in one stream of records.
type importer struct {
	*Queues
	access apiserver.Access
	added  int
	// changes is for the history.
	changes map[string][]string
	// topic is open for the records that have this namespace, topic and origin.
	topic *nats.Importer
	key   [3]string
}

func (in *importer) readAll(ctx context.Context, body io.Reader) error {
	for decoder := json.NewDecoder(body); ; {
		var record api.QueueRecord
		if err := decoder.Decode(&record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return web.Errorf(http.StatusBadRequest, "the queues' records cannot be read: %v", err)
		}
		if err := in.access.Check(record.Namespace); err != nil {
			return err
		}
		add := in.addPositions
		if record.Message != nil {
			add = in.addMessage
		}
		added, err := add(ctx, record)
		if err != nil {
			return err
		}
		if added {
			in.added++
			in.changes[record.Namespace] = []string{"restored messages"}
		}
	}
}

func (in *importer) addMessage(ctx context.Context, record api.QueueRecord) (added bool, err error) {
	if record.Origin == "" || record.Message.Sequence == 0 {
		return false, web.Errorf(http.StatusBadRequest, "a message of topic %q has no origin or sequence", record.Topic)
	}
	if key := [3]string{record.Namespace, record.Topic, record.Origin}; in.topic == nil || key != in.key {
		if err := checkTopic(api.TopicRef{Namespace: record.Namespace, Name: record.Topic}); err != nil {
			return false, err
		}
		if err := in.closeTopic(ctx); err != nil {
			return false, err
		}
		in.key = key
		if in.topic, err = in.builtin.Import(ctx, record.Namespace, record.Topic, record.Origin); err != nil {
			return false, err
		}
	}
	return in.topic.Add(ctx, record)
}

func (in *importer) closeTopic(ctx context.Context) error {
	if in.topic == nil {
		return nil
	}
	defer func() { in.topic = nil }()
	return in.topic.Close(ctx)
}

// addPositions leaves a trigger alone that has been started, as it has a position of its own.
func (in *importer) addPositions(ctx context.Context, record api.QueueRecord) (added bool, _ error) {
	obj, err := in.host.Store.Get(ctx, api.KindMessageQueueTrigger, record.Namespace, record.Trigger)
	if err != nil || api.PauseOf(obj) == api.NotPaused {
		return false, err
	}
	err = store.ChangeStatus(ctx, in.host.Store, obj.(*api.MessageQueueTrigger),
		func(latest *api.MessageQueueTrigger) bool {
			added = false
			for _, position := range record.Positions {
				added = in.setPosition(latest, position) || added
			}
			return added
		})
	return added && err == nil, err
}
