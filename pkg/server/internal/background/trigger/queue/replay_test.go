package queue

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

func (f *fixture) replay(from api.TopicRef, want int) {
	f.Helper()
	if count, err := f.client.ReplayTopic(f.Context(), from); err != nil || count != want {
		f.Fatalf("replayed %d messages (%v), want %d", count, err, want)
	}
}

func (f *fixture) awaitFailedCalls(count int) {
	triggertest.Eventually(f.T, "the failed calls", func() bool {
		failed, _ := f.calls.List(api.CallFilter{States: []api.CallState{api.CallFailed}}, 0)
		return len(failed) == count
	})
}

func (f *fixture) otherTrigger() {
	triggertest.Create(f.T, f.host, "fine", &api.Function{})
	triggertest.Create(f.T, f.host, "other", &api.MessageQueueTrigger{Spec: api.MessageQueueTriggerSpec{
		Topic: "in", ErrorTopic: "failed", FunctionReference: api.FunctionReference{Name: "fine"},
	}})
}

// brokenUntil fails the calls of the function "hello", and of no other.
func brokenUntil(fixed *atomic.Bool) function {
	return func(w http.ResponseWriter, r *http.Request, body string) {
		if !fixed.Load() && strings.HasSuffix(strings.TrimSuffix(r.URL.Path, "/"), "/hello") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		echo(w, r, body+r.Header.Get(api.MessageErrorHeader))
	}
}

func TestReplayGoesOnceToTheTriggerThatFailed(t *testing.T) {
	var fixed atomic.Bool
	f := newFixture(t, limits.Limits{}, brokenUntil(&fixed))
	reader := f.trigger(api.MessageQueueTriggerSpec{ErrorTopic: "failed", ResponseTopic: "out"})
	f.otherTrigger()
	f.publish(topic("in"), "x")
	f.await(topic("failed"), 1)
	f.awaitDrained()
	triggertest.Eventually(t, "the count",
		func() bool { return triggertest.Latest(t, f.host, reader).Status.Failures == 1 })

	f.replay(topic("failed"), 1)
	f.awaitFailedCalls(1)
	fixed.Store(true)
	f.replay(topic("failed"), 1)
	if got := f.await(topic("out"), 1); string(got[0].Data) != "x" {
		t.Errorf("the response is %q", got[0].Data)
	}
	f.replay(topic("failed"), 0)
	f.wantCalls("x", "x", "x", "x")
}

func TestAFailedMessageWithNoErrorTopicIsKeptForReplay(t *testing.T) {
	var fixed atomic.Bool
	f := newFixture(t, limits.Limits{}, brokenUntil(&fixed))
	f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out"})
	f.publish(topic("in"), "x")
	f.awaitFailedCalls(1)
	f.awaitDrained()
	f.stop()
	fixed.Store(true)
	f.start()
	f.replay(topic("in"), 1)
	f.await(topic("out"), 1)
	f.wantCalls("x", "x")
}

func TestReplayAsksWhichTriggerFailedWhenAMessageDoesNotSay(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	f.trigger(api.MessageQueueTriggerSpec{ErrorTopic: "failed", ResponseTopic: "out"})
	f.otherTrigger()
	triggertest.Eventually(t, "both triggers", func() bool { return len(f.queues.readers("default", "in")) == 2 })
	f.publish(topic("failed"), "not a failed message")
	old := http.Header{sourceHeader: {"in"}, api.MessageErrorHeader: {"500"}}
	if err := f.client.Publish(t.Context(), topic("failed"), old, strings.NewReader("old")); err != nil {
		t.Fatal(err)
	}
	if _, err := f.client.ReplayTopic(t.Context(), topic("failed")); err == nil ||
		!strings.Contains(err.Error(), "--mqtrigger") {
		t.Errorf("got %v", err)
	}
	f.replay(api.TopicRef{Namespace: "default", Name: "failed", Trigger: "reader"}, 1)
	f.await(topic("out"), 1)
	f.wantCalls("old")
}
