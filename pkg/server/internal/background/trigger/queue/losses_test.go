package queue

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// release makes the function "hello" serve another version.
func (f *fixture) release() {
	fn := store.Get[*api.Function](f.host.Cache, "default", "hello")
	err := store.ChangeStatus(f.Context(), f.host.Store, fn, func(latest *api.Function) bool {
		api.StatusOf(latest).Rollout.ServingVersion += "v"
		return true
	})
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) called() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.bodies)
}

func (f *fixture) awaitCalls(count int) {
	f.Helper()
	triggertest.Eventually(f.T, fmt.Sprint(count, " calls"), func() bool { return len(f.called()) >= count })
}

func (f *fixture) awaitFailures(obj *api.MessageQueueTrigger, count int64) {
	f.Helper()
	triggertest.Eventually(f.T, fmt.Sprint(count, " failures"), func() bool {
		return triggertest.Latest(f.T, f.host, obj).Status.Failures == count
	})
}

func numbered(count, size int) (bodies []string) {
	for number := range count {
		bodies = append(bodies, fmt.Sprintf("%03d%s", number, strings.Repeat(".", size)))
	}
	return bodies
}

// outage fails every call until it is mended, and notes the messages that succeed.
type outage struct {
	mended    atomic.Bool
	succeeded [1000]atomic.Bool
}

func (o *outage) serve(w http.ResponseWriter, _ *http.Request, body string) {
	if !o.mended.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
	} else if number, err := strconv.Atoi(body[:3]); err == nil {
		o.succeeded[number].Store(true)
	}
}

func (o *outage) hasAll(count int) bool {
	for number := range count {
		if !o.succeeded[number].Load() {
			return false
		}
	}
	return true
}

func TestAFullStoreOfFailuresStopsTheTriggerAndLosesNothing(t *testing.T) {
	for errorTopic, limit := range map[string]string{"failed": "--max-topic-size", "": "--max-calls-size"} {
		t.Run(limit, func(t *testing.T) {
			var function outage
			f := newFixture(t, limits.Limits{TopicBytes: 100_000, CallBytes: 400_000}, function.serve)
			reader := f.trigger(api.MessageQueueTriggerSpec{ErrorTopic: errorTopic})
			accepted, bodies := 0, numbered(100, 10_000)
			triggertest.Eventually(t, "the topic to refuse, with more than the failures' store holds", func() bool {
				err := f.client.Publish(t.Context(), topic("in"), nil, strings.NewReader(bodies[accepted]))
				if err == nil {
					accepted++
				}
				if err != nil && !apierrors.IsTooManyRequests(err) || accepted == len(bodies) {
					t.Fatalf("after %d messages: %v", accepted, err)
				}
				return err != nil && accepted > 12
			})
			if ready := triggertest.AwaitReason(t, f.host, reader, "NoRoom"); !strings.Contains(ready.Message, limit) {
				t.Errorf("the status says %q", ready.Message)
			}
			function.mended.Store(true)
			f.release()
			f.awaitDrained()
			triggertest.Eventually(t, "every accepted message to succeed", func() bool {
				_, _ = f.client.ReplayTopic(t.Context(), topic("in")) // The calls may be full for a moment.
				return function.hasAll(accepted)
			})
			triggertest.AwaitReason(t, f.host, reader, "Running")
		})
	}
}

func TestAnErrorTopicMakesRoomOnlyFromWhatNeedsNoReplay(t *testing.T) {
	var function outage
	f := newFixture(t, limits.Limits{TopicBytes: 50_000}, function.serve)
	reader := f.trigger(api.MessageQueueTriggerSpec{ErrorTopic: "failed"})
	f.publish(topic("failed"), numbered(10, 10_000)...)
	f.publish(topic("in"), "000")
	f.awaitFailures(reader, 1)
	var err error
	for _, body := range numbered(10, 10_000) {
		err = f.client.Publish(t.Context(), topic("failed"), nil, strings.NewReader(body))
	}
	if !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "fission topic replay failed") {
		t.Errorf("publishing over a failed message: %v", err)
	}
	f.replay(topic("failed"), 1)
	f.publish(topic("failed"), numbered(10, 10_000)...)
}

func TestALowerLimitDeletesNoUnfinishedMessage(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	f.trigger(api.MessageQueueTriggerSpec{FunctionReference: api.FunctionReference{Name: "later"}})
	f.publish(topic("in"), numbered(10, 1000)...)
	f.stop()
	f.limits.TopicBytes = 3000
	f.start()
	if err := f.client.Publish(t.Context(), topic("in"), nil, strings.NewReader("x")); !apierrors.IsTooManyRequests(err) {
		t.Errorf("publishing over the limit: %v", err)
	}
	triggertest.Create(t, f.host, "later", &api.Function{})
	f.awaitDrained()
	f.wantCalls(numbered(10, 1000)...)
}

func TestTheDefaultRetriesSpanHalfAnHour(t *testing.T) {
	for _, text := range []string{"1s", "45s", api.DefaultRetryFor, "168h"} {
		spec, waited, last := &api.MessageQueueTriggerSpec{RetryFor: text}, time.Duration(0), time.Duration(0)
		for attempt := 1; ; attempt++ {
			delay, again := nextTry(spec, attempt, trigger.Answer{Status: http.StatusBadGateway})
			if !again {
				break
			}
			waited, last = waited+delay, delay
		}
		if want, _ := time.ParseDuration(text); waited < want || waited-last >= want || last > time.Minute {
			t.Errorf("for %s it waits %s, at last for %s", text, waited, last)
		}
	}
}

func TestWhichAnswersAreRetriedByDefault(t *testing.T) {
	f := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, _ *http.Request, body string) {
		status, _ := strconv.Atoi(body)
		w.WriteHeader(status)
	})
	f.trigger(api.MessageQueueTriggerSpec{RetryFor: "1s", ErrorTopic: "failed"})
	f.publish(topic("in"), "303", "400", "408", "429", "500")
	f.await(topic("failed"), 4)
	f.awaitDrained()
	f.wantCalls("303", "400", "408", "408", "429", "429", "500", "500")
}

func TestAFunctionThatFailsEverythingSlowsItsTrigger(t *testing.T) {
	var function outage
	f := newFixture(t, limits.Limits{}, function.serve)
	f.publish(topic("in"), numbered(300, 0)...)
	reader := f.trigger(api.MessageQueueTriggerSpec{RetryFor: api.DefaultRetryFor})
	triggertest.AwaitReason(t, f.host, reader, "FunctionFailing")
	time.Sleep(time.Second)
	// Even in five minutes, the waits let fewer than 50 more through.
	if tried := len(slices.Compact(slices.Sorted(slices.Values(f.called())))); tried > tolerated+16+50 {
		t.Errorf("%d messages were tried", tried)
	}
	function.mended.Store(true)
	f.release()
	f.awaitDrained()
	triggertest.AwaitReason(t, f.host, reader, "Running")
	if failures := triggertest.Latest(t, f.host, reader).Status.Failures; !function.hasAll(300) || failures > 0 {
		t.Errorf("some messages have not succeeded; there are %d failures", failures)
	}
}

func TestAReleaseMakesARetryDue(t *testing.T) {
	var function outage
	f := newFixture(t, limits.Limits{}, function.serve)
	f.trigger(api.MessageQueueTriggerSpec{RetryFor: api.DefaultRetryFor})
	f.publish(topic("in"), "000")
	for attempts := 1; attempts <= 10; attempts++ { // Left to itself, it would take five minutes.
		f.awaitCalls(attempts)
		f.release()
	}
}
