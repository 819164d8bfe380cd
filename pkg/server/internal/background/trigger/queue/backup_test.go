package queue

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

func (f *fixture) export() []byte {
	var lines bytes.Buffer
	for record, err := range f.client.ExportQueues(f.Context(), "") {
		if err == nil {
			err = json.NewEncoder(&lines).Encode(record)
		}
		if err != nil {
			f.Fatal(err)
		}
	}
	return lines.Bytes()
}

func (f *fixture) restore(records []byte, want int) {
	f.Helper()
	if added, err := f.client.ImportQueues(f.Context(), bytes.NewReader(records)); err != nil || added != want {
		f.Fatalf("restored %d records (%v), want %d, of:\n%.2000s", added, err, want, records)
	}
}

func (f *fixture) pausedTrigger(name string, spec api.MessageQueueTriggerSpec) *api.MessageQueueTrigger {
	spec.FunctionReference.Name = "hello"
	obj := &api.MessageQueueTrigger{Spec: spec}
	api.SetPause(obj, api.PausedByRestore)
	obj = triggertest.Create(f.T, f.host, name, obj)
	triggertest.AwaitReason(f.T, f.host, obj, api.ReasonPaused)
	return obj
}

func (f *fixture) setPause(obj *api.MessageQueueTrigger, pause api.Pause) {
	triggertest.Change(f.T, f.host, obj, func(latest *api.MessageQueueTrigger) { api.SetPause(latest, pause) })
	reason := api.ReasonPaused
	if pause == api.NotPaused {
		reason = "Running"
	}
	triggertest.AwaitReason(f.T, f.host, obj, reason)
}

func TestADumpHasEachTriggersRemainderAndWhatWasNeverReplayed(t *testing.T) {
	old := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, _ *http.Request, body string) {
		if body == "waiting" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if strings.HasPrefix(body, "bad") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	spec := api.MessageQueueTriggerSpec{Topic: "in", ErrorTopic: "failed", RetryFor: api.DefaultRetryFor}
	late := api.MessageQueueTriggerSpec{Topic: "in", Metadata: map[string]string{"deliverPolicy": "new"}}
	reader := old.trigger(spec)
	old.publish(topic("in"), "done", "bad and replayed")
	old.awaitFailures(reader, 1)
	old.replay(topic("failed"), 1)
	old.pausedTrigger("late", late)
	old.publish(topic("in"), "waiting", "bad", "done out of turn")
	old.awaitFailures(reader, 2)
	triggertest.Eventually(t, "the backlog", func() bool {
		return triggertest.Latest(t, old.host, reader).Status.Backlog == 1
	})
	records := old.export()
	old.restore(records, 0)

	restored := newInstallation(t, limits.Limits{}, echo)
	reader, second := restored.pausedTrigger("reader", spec), restored.pausedTrigger("late", late)
	restored.restore(records, 4)
	restored.restore(records, 0)
	restored.setPause(reader, api.NotPaused)
	restored.awaitCalls(1)
	restored.replay(topic("failed"), 1)
	restored.awaitCalls(2)
	restored.setPause(second, api.NotPaused)
	restored.awaitDrained()
	restored.wantCalls("bad", "bad", "done out of turn", "waiting", "waiting")
	if left := restored.export(); len(left) > 0 {
		t.Errorf("a dump still has %s", left)
	}
}

func TestAFullTopicIsRestoredOnce(t *testing.T) {
	bounds, spec := limits.Limits{TopicBytes: 5000}, api.MessageQueueTriggerSpec{Topic: "in"}
	old := newFixture(t, bounds, echo)
	old.pausedTrigger("reader", spec)
	var accepted []string
	for _, body := range numbered(200, 0) {
		if old.client.Publish(t.Context(), topic("in"), nil, strings.NewReader(body)) != nil {
			break
		}
		accepted = append(accepted, body)
	}
	records := old.export()

	restored := newInstallation(t, bounds, echo)
	reader := restored.pausedTrigger("reader", spec)
	cut := records[:bytes.IndexByte(records, '\n')+10]
	if _, err := restored.client.ImportQueues(t.Context(), bytes.NewReader(cut)); err == nil {
		t.Error("records that break off were taken for whole")
	}
	restored.restore(records, len(accepted)-1)
	restored.setPause(reader, api.NotPaused)
	restored.awaitDrained()
	restored.wantCalls(accepted...)

	restored.stop()
	restored.start()
	for _, body := range slices.Repeat([]string{strings.Repeat("x", 2000)}, 4) { // These displace all the others.
		restored.publish(topic("in"), body)
		restored.awaitDrained()
	}
	restored.restore(records, 0)
}

// goesOnAfterARestore needs a spec with a topic and an error topic that are new to its outside broker.
func goesOnAfterARestore(t *testing.T, spec api.MessageQueueTriggerSpec, prepare func(*fixture)) {
	old := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, _ *http.Request, body string) {
		if strings.HasPrefix(body, "bad") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	prepare(old)
	reader, in := old.trigger(spec), theirTopic(spec.Topic)
	triggertest.AwaitReason(t, old.host, reader, "Running")
	old.publish(in, "done", "bad and replayed")
	old.awaitFailures(reader, 1)
	old.replay(theirTopic(spec.ErrorTopic), 1)
	old.publish(in, "bad")
	old.awaitFailures(reader, 2)
	old.setPause(reader, api.PausedByUser)
	triggertest.Eventually(t, "the broker to have the progress", func() bool {
		b, err := old.queues.open(t.Context(), reader)
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		backlog, err := b.Backlog(t.Context(), old.queues.subscriptionOf(reader))
		return err == nil && backlog == 0
	})
	records := old.export()
	old.publish(in, "in between")

	// The dump of a restored trigger that has not run must do as well as the first.
	for range 2 {
		restored := newInstallation(t, limits.Limits{}, echo)
		prepare(restored)
		reader = restored.pausedTrigger("reader", spec)
		restored.restore(records, 1)
		restored.restore(records, 0)
		triggertest.Eventually(t, "the cache", func() bool {
			return len(restored.queues.current(reader).Status.Positions) > 0
		})
		records, old = restored.export(), restored
	}
	old.setPause(reader, api.NotPaused)
	old.awaitCalls(1)
	old.replay(theirTopic(spec.ErrorTopic), 1)
	old.awaitCalls(2)
	old.wantCalls("bad", "in between")
}

func TestATriggerOnTheUsersNATSGoesOnAfterARestore(t *testing.T) {
	address, _ := startNATS(t, t.TempDir(), "-1")
	goesOnAfterARestore(t, api.MessageQueueTriggerSpec{
		Topic: "in", ErrorTopic: "failed", Secret: "login", Metadata: map[string]string{"natsServer": address},
	}, func(f *fixture) { f.login("right") })
}
