// Package backlog finds the accepted work that functions, triggers and workflows leave behind when they are deleted.
// Calls and topics go by name, so whatever next has that name would get it.
package backlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Backlog is the unfinished and failed work of some objects of one namespace.
type Backlog struct {
	client    *api.Client
	namespace string
	owners    []owner
	// topics are the built-in ones that the objects' triggers use, and shared names those that others use too.
	topics []api.Topic
	shared map[string]bool
	runs   runs
}

// owner is a function or a trigger, with the calls that no earlier owner has counted.
type owner struct {
	key                api.Key
	filter             api.CallFilter
	flag               string
	unfinished, failed int
}

// Find must come before the objects are deleted, since only a trigger knows how far it has read.
func Find(ctx context.Context, client *api.Client, namespace string, going []api.Key) (*Backlog, error) {
	b := &Backlog{client: client, namespace: namespace, shared: map[string]bool{}}
	for _, key := range going {
		o := owner{key: key, filter: api.CallFilter{Namespace: namespace}}
		switch key.Kind {
		case api.KindFunction:
			o.flag, o.filter.Function = "--function", key.Name
		case api.KindMessageQueueTrigger:
			o.flag, o.filter.Trigger = "--mqtrigger", key.Name
		case api.KindTimeTrigger:
			o.flag, o.filter.Timer = "--timer", key.Name
		default:
			continue
		}
		b.owners = append(b.owners, o)
	}
	if err := b.findRuns(ctx, going); err != nil {
		return nil, err
	}
	if len(b.owners) == 0 {
		return b, nil
	}
	if err := b.countCalls(ctx); err != nil {
		return nil, err
	}
	return b, b.findTopics(ctx, going)
}

func (b *Backlog) countCalls(ctx context.Context) error {
	counted := map[string]bool{}
	for i := range b.owners {
		o := &b.owners[i]
		filter := o.filter
		filter.States = []api.CallState{api.CallWaiting, api.CallRunning, api.CallPaused, api.CallFailed}
		calls, err := b.client.ListCalls(ctx, filter, 0)
		if err != nil {
			return err
		}
		for _, call := range calls {
			switch {
			case counted[call.ID]:
			case call.State == api.CallFailed:
				o.failed++
			default:
				o.unfinished++
			}
			counted[call.ID] = true
		}
	}
	return nil
}

func (b *Backlog) findTopics(ctx context.Context, going []api.Key) error {
	triggers, err := api.Of[*api.MessageQueueTrigger](b.client).List(ctx, b.namespace)
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, trigger := range slices.DeleteFunc(triggers, readsOutside) {
		goes := slices.Contains(going, api.KeyOf(trigger))
		stops := slices.ContainsFunc(specdir.Links(trigger), func(link specdir.Link) bool {
			return slices.Contains(going, link.To)
		})
		for _, topic := range []string{trigger.Spec.Topic, trigger.Spec.ResponseTopic, trigger.Spec.ErrorTopic} {
			used[topic] = used[topic] || goes || stops
			b.shared[topic] = b.shared[topic] || !goes
		}
	}
	topics, err := b.client.ListTopics(ctx, b.namespace)
	b.topics = slices.DeleteFunc(topics, func(topic api.Topic) bool { return !used[topic.Name] })
	return err
}

func readsOutside(trigger *api.MessageQueueTrigger) bool { return api.ReadsOutsideBroker(trigger) }

// IncludeAllTopics adds the topics that no trigger uses, for a namespace in which nothing else can have published.
// It adds the runs that have no workflow too.
func (b *Backlog) IncludeAllTopics(ctx context.Context) (err error) {
	if len(b.owners) > 0 {
		b.topics, err = b.client.ListTopics(ctx, b.namespace)
	}
	return errors.Join(err, b.includeOrphanedRuns(ctx))
}

// Note says what stays, and how to be rid of it.
func (b *Backlog) Note(streams *term.Streams) {
	b.noteRuns(streams)
	for _, o := range b.owners {
		if o.unfinished+o.failed > 0 {
			selection := fmt.Sprintf("--all %s %s -n %s", o.flag, o.key.Name, b.namespace)
			streams.Warnf("%s %q leaves %s. If that name returns, unfinished calls run and failed ones can be retried\n"+
				"Purge them with: fission call cancel %s && fission call purge %[4]s",
				o.key.Kind.Noun(), o.key.Name, describe(o.unfinished, o.failed, 0), selection)
		}
	}
	for _, topic := range b.topics {
		if topic.Waiting > 0 {
			streams.Warnf("topic %q keeps %s, which will run if its trigger and function return\n"+
				"Purge it with: fission topic delete %[1]s --force -n %[3]s",
				topic.Name, describe(0, 0, int(topic.Waiting)), b.namespace)
		}
	}
}

// Discard deletes the runs, the calls, and the topics that no remaining trigger uses. It notes what it has to leave.
func (b *Backlog) Discard(ctx context.Context, streams *term.Streams) error {
	var unfinished, failed, messages int
	err := b.discardRuns(ctx, streams)
	b.owners = slices.DeleteFunc(b.owners, func(o owner) bool {
		for _, action := range []api.CallAction{api.CancelCalls, api.PurgeCalls} {
			if err == nil {
				_, err = b.client.ChangeCalls(ctx, action, o.filter)
			}
		}
		if err == nil {
			unfinished += o.unfinished
			failed += o.failed
		}
		return err == nil
	})
	b.topics = slices.DeleteFunc(b.topics, func(topic api.Topic) bool {
		if err != nil || b.shared[topic.Name] {
			return false
		}
		if failure := b.client.DeleteTopic(ctx, b.namespace, topic.Name); failure != nil && !apierrors.IsNotFound(failure) {
			err = failure
			return false
		}
		streams.Linef("Deleted topic %s/%s, with %s", b.namespace, topic.Name, view.Plural(int(topic.Messages), "message"))
		messages += int(topic.Waiting)
		return true
	})
	if text := describe(unfinished, failed, messages); text != "" {
		streams.Linef("Discarded %s", text)
	}
	b.Note(streams)
	return err
}

// describe is, for example, "2 unfinished calls, 1 failed call".
func describe(unfinished, failed, messages int) string {
	var parts []string
	add := func(count int, noun string) {
		if count > 0 {
			parts = append(parts, view.Plural(count, noun))
		}
	}
	add(unfinished, "unfinished call")
	add(failed, "failed call")
	add(messages, "unfinished message")
	return strings.Join(parts, ", ")
}
