package queue

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

func (q *Queues) serveReplay(w http.ResponseWriter, r *http.Request) error {
	topic := topicOf(r)
	if err := checkTopic(topic); err != nil {
		return err
	}
	triggers := slices.DeleteFunc(store.All[*api.MessageQueueTrigger](q.host.Cache),
		func(obj *api.MessageQueueTrigger) bool {
			return obj.Namespace != topic.Namespace || topic.Trigger != "" && obj.Name != topic.Trigger ||
				obj.Spec.ErrorTopic != topic.Name && obj.Spec.Topic != topic.Name
		})
	// A trigger that reads an error topic, to raise an alarm for example, is not one that failed into it.
	failedInto := func(obj *api.MessageQueueTrigger) bool { return obj.Spec.ErrorTopic == topic.Name }
	if slices.ContainsFunc(triggers, failedInto) {
		triggers = slices.DeleteFunc(triggers, func(obj *api.MessageQueueTrigger) bool { return !failedInto(obj) })
	}
	if len(triggers) == 0 {
		return web.Errorf(http.StatusNotFound, "%s in namespace %q reads %q or has it as its error topic",
			strings.TrimSpace("no trigger "+topic.Trigger), topic.Namespace, topic.Name)
	}
	q.replaying.Lock()
	defer q.replaying.Unlock()
	total := 0
	for _, obj := range triggers {
		count, err := q.replay(r.Context(), obj, triggers)
		total += count
		if err != nil {
			return fmt.Errorf("trigger %q: %w\nThe %d messages before this were replayed; run it again for the rest",
				obj.Name, err, total)
		}
	}
	return web.JSON(w, http.StatusOK, api.Affected{Count: total})
}

// replay makes a call of each of a trigger's failed messages. Publishing them again would give them to every
// trigger of their topic. One that fails again stays a failed call, for the next replay.
func (q *Queues) replay(
	ctx context.Context, obj *api.MessageQueueTrigger, all []*api.MessageQueueTrigger,
) (int, error) {
	count, err := q.calls.Apply(api.RetryCalls,
		api.CallFilter{Namespace: obj.Namespace, Trigger: obj.Name, States: []api.CallState{api.CallFailed}})
	if err != nil || obj.Spec.ErrorTopic == "" {
		return count, err
	}
	b, err := q.brokerOf(ctx, api.TopicRef{Namespace: obj.Namespace, Trigger: obj.Name})
	if err != nil {
		return count, err
	}
	defer b.Close()
	shared := slices.ContainsFunc(all, func(other *api.MessageQueueTrigger) bool {
		return other != obj && other.Spec.Topic == obj.Spec.Topic
	})
	defer q.savePosition(ctx, b, obj, q.replayOf(obj))
	err = b.Drain(ctx, q.replayOf(obj), func(message api.Message) (bool, error) {
		if !awaitsReplay(obj, message) {
			return false, nil
		}
		header := portable(message.Header)
		if header.Get(api.MessageTriggerHeader) == "" && shared {
			return false, web.Errorf(http.StatusConflict,
				"a message from an earlier release does not say which trigger failed on it: choose one with --mqtrigger")
		}
		for _, name := range []string{api.MessageErrorHeader, api.MessageTriggerHeader, sourceHeader, attemptsHeader} {
			header.Del(name)
		}
		err := q.calls.Keep(obj, callFor(obj, api.Message{Header: header, Data: message.Data}), 0, nil)
		if err == nil {
			count++
		}
		return err == nil, err
	})
	return count, err
}

// awaitsReplay reports whether a message on a trigger's error topic is one that the trigger has failed on.
func awaitsReplay(obj *api.MessageQueueTrigger, message api.Message) bool {
	header := portable(message.Header)
	if header.Get(omittedHeader) != "" || doneBefore(obj, message) {
		return false
	}
	if name := header.Get(api.MessageTriggerHeader); name != "" {
		return name == obj.Namespace+"/"+obj.Name
	}
	// Without our note of the cause, it may be another program's report and not the message itself.
	return header.Get(sourceHeader) == obj.Spec.Topic && header.Get(api.MessageErrorHeader) != ""
}
