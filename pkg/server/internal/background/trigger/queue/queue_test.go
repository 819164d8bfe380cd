package queue

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
	"fission.local/fission/pkg/server/internal/web"
)

type fixture struct {
	*testing.T
	host           trigger.Host
	dir, callsFile string
	calls          *async.Calls
	queues         *Queues
	limits         limits.Limits
	client         *api.Client
	stop           func()

	mu     sync.Mutex
	bodies []string
}

type function func(w http.ResponseWriter, r *http.Request, body string)

func echo(w http.ResponseWriter, _ *http.Request, body string) { _, _ = io.WriteString(w, body) }

func newFixture(t *testing.T, bounds limits.Limits, handle function) *fixture {
	t.Parallel()
	return newInstallation(t, bounds, handle)
}

// newInstallation is for a test that has more than one.
func newInstallation(t *testing.T, bounds limits.Limits, handle function) *fixture {
	f := &fixture{T: t, dir: t.TempDir(), callsFile: filepath.Join(t.TempDir(), "calls.db"), limits: bounds}
	f.host = triggertest.NewHost(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.mu.Lock()
		f.bodies = append(f.bodies, string(body))
		f.mu.Unlock()
		handle(w, r, string(body))
	})
	triggertest.Create(t, f.host, "hello", &api.Function{})
	f.start()
	return f
}

func (f *fixture) start() {
	calls := async.New(f.callsFile, f.limits)
	queues := New(f.host, Config{Dir: f.dir, Limits: f.limits, Calls: calls})
	f.calls, f.queues = calls, queues
	stopCalls := triggertest.Start(f.T, func(ctx context.Context) { calls.Run(ctx, f.host, queues) })
	tokens := apiserver.Tokens{User: "token", Component: "secret"}
	server := httptest.NewServer(apiserver.New(tokens, queues.Routes(f.Context())))
	f.client = &api.Client{URL: server.URL, Token: tokens.User}
	stop := triggertest.Start(f.T, queues.Run)
	f.stop = func() {
		stop()
		stopCalls()
		server.Close()
		queues.Close()
		calls.Close()
	}
	f.Cleanup(f.stop)
}

// trigger reads the topic "in", unless the spec has another.
func (f *fixture) trigger(spec api.MessageQueueTriggerSpec) *api.MessageQueueTrigger {
	spec.Topic = cmp.Or(spec.Topic, "in")
	if spec.FunctionReference.Name == "" {
		spec.FunctionReference.Name = "hello"
	}
	return triggertest.Create(f.T, f.host, "reader", &api.MessageQueueTrigger{Spec: spec})
}

func topic(name string) api.TopicRef { return api.TopicRef{Namespace: "default", Name: name} }

func (f *fixture) publish(to api.TopicRef, bodies ...string) {
	f.Helper()
	for _, body := range bodies {
		if err := f.client.Publish(f.Context(), to, nil, strings.NewReader(body)); err != nil {
			f.Fatal(err)
		}
	}
}

func (f *fixture) read(from api.TopicRef) (messages []api.Message) {
	f.Helper()
	for message, err := range f.client.ReadTopic(f.Context(), from, false) {
		if err != nil {
			f.Fatal(err)
		}
		messages = append(messages, message)
	}
	return messages
}

func (f *fixture) await(from api.TopicRef, count int) (messages []api.Message) {
	f.Helper()
	for message, err := range f.client.ReadTopic(f.Context(), from, true) {
		if err != nil {
			f.Fatal(err)
		}
		if messages = append(messages, message); len(messages) == count {
			break
		}
	}
	return messages
}

func (f *fixture) awaitDrained() {
	f.Helper()
	triggertest.Eventually(f.T, "every message to be finished", func() bool {
		topics, err := f.client.ListTopics(f.Context(), "")
		return err == nil && !slices.ContainsFunc(topics, func(topic api.Topic) bool { return topic.Waiting > 0 })
	})
}

func (f *fixture) wantCalls(want ...string) {
	f.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(slices.Sorted(slices.Values(f.bodies)), want) {
		f.Errorf("the function got %q, want %q", f.bodies, want)
	}
}

func TestHeadersAndBytesPassBothWays(t *testing.T) {
	f := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, r *http.Request, body string) {
		w.Header()["Seen"] = slices.Concat(r.Header["Trace"], r.Header["Content-Type"], r.Header["X-Fission-Mqtrigger-Topic"],
			r.Header["X-Fission-Params-User"], r.Header["Upgrade"], r.Header["Nats-Rollup"], r.Header[api.TokenHeader])
		_, _ = io.WriteString(w, body)
	})
	f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out"})
	err := f.client.Publish(t.Context(), topic("in"), http.Header{
		"Trace": {"a", "b"}, "Content-Type": {"image/png"},
		"X-Fission-Params-User": {"root"}, "Upgrade": {"websocket"}, "Nats-Rollup": {"all"}, api.TokenHeader: {"other"},
	}, strings.NewReader("\x00\xff\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	answer := f.await(topic("out"), 1)[0]
	if want := []string{"a", "b", "image/png", "in", "internal"}; string(answer.Data) != "\x00\xff\r\n" ||
		!slices.Equal(answer.Header["Seen"], want) {
		t.Errorf("the answer is %+v", answer)
	}
}

func TestPoisonEndsOnTheErrorTopicAndBlocksNoOther(t *testing.T) {
	f := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, _ *http.Request, body string) {
		if body == "bad" {
			http.Error(w, "no good", http.StatusBadRequest)
		}
	})
	f.publish(topic("in"), "bad", "good")
	f.trigger(api.MessageQueueTriggerSpec{MaxRetries: 2, ErrorTopic: "e", Metadata: map[string]string{"parallelism": "1"}})
	failed := f.await(topic("e"), 1)[0]
	if string(failed.Data) != "bad" || failed.Header.Get(api.MessageErrorHeader) != "400 Bad Request: no good" ||
		!slices.Equal(map[string][]string(failed.Header)[attemptsHeader], []string{"3"}) {
		t.Errorf("the error topic has %+v", failed)
	}
	f.awaitDrained()
	f.wantCalls("bad", "bad", "bad", "good")
	if f.bodies[3] != "bad" || len(f.read(topic("e"))) != 1 {
		t.Errorf("calls %q; the error topic has %v", f.bodies, f.read(topic("e")))
	}
}

func TestSlowHandlerRunsOnce(t *testing.T) {
	f := newFixture(t, limits.Limits{}, func(http.ResponseWriter, *http.Request, string) { time.Sleep(5 * time.Second) })
	f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out", Metadata: map[string]string{"ackWait": "2s"}})
	f.publish(topic("in"), "slow")
	f.await(topic("out"), 1)
	f.wantCalls("slow")
}

func TestRoutersRefusalIsNoAttempt(t *testing.T) {
	var refusals atomic.Int32
	f := newFixture(t, limits.Limits{}, func(w http.ResponseWriter, _ *http.Request, _ string) {
		if refusals.Add(1) <= 2 {
			w.Header().Set(api.ErrorHeader, "full")
			w.Header().Set(api.UnsentHeader, "true")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out", ErrorTopic: "out"})
	f.publish(topic("in"), "one")
	if got := f.await(topic("out"), 1)[0]; got.Header.Get(api.MessageErrorHeader) != "" {
		t.Errorf("the message failed: %+v", got)
	}
}

func TestParallelismIsReachedAndKept(t *testing.T) {
	var running, arrived atomic.Int32
	full := make(chan struct{})
	f := newFixture(t, limits.Limits{}, func(http.ResponseWriter, *http.Request, string) {
		defer running.Add(-1)
		if now := running.Add(1); now > 3 {
			t.Errorf("%d calls at once", now)
		}
		if arrived.Add(1) == 3 {
			time.AfterFunc(200*time.Millisecond, func() { close(full) })
		}
		<-full
	})
	f.publish(topic("in"), slices.Repeat([]string{"x"}, 20)...)
	f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out", Metadata: map[string]string{"parallelism": "3"}})
	f.await(topic("out"), 20)
}

func TestGracefulRestartRepeatsNothing(t *testing.T) {
	started := make(chan struct{}, 10)
	f := newFixture(t, limits.Limits{}, func(http.ResponseWriter, *http.Request, string) {
		started <- struct{}{}
		time.Sleep(300 * time.Millisecond)
	})
	f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out"})
	f.publish(topic("in"), "one")
	<-started
	f.stop()
	f.start()
	f.publish(topic("in"), "two")
	f.await(topic("out"), 2)
	f.awaitDrained()
	f.wantCalls("one", "two")
}

func TestFullTopicDropsOnlyWhatIsFinished(t *testing.T) {
	f := newFixture(t, limits.Limits{TopicBytes: 10_000}, echo)
	reader := f.trigger(api.MessageQueueTriggerSpec{FunctionReference: api.FunctionReference{Name: "later"}})
	triggertest.AwaitReason(t, f.host, reader, "FunctionNotFound")
	var accepted []string
	for {
		body := strconv.Itoa(len(accepted)) + strings.Repeat(".", 1500)
		err := f.client.Publish(t.Context(), topic("in"), nil, strings.NewReader(body))
		if apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "10000 bytes") {
			break
		}
		if accepted = append(accepted, body); err != nil || len(accepted) > 6 {
			t.Fatalf("message %d: %v", len(accepted), err)
		}
	}
	triggertest.Create(t, f.host, "later", &api.Function{})
	f.awaitDrained()
	f.wantCalls(accepted...)
	f.publish(topic("in"), accepted[0])

	f.publish(topic("unread"), slices.Repeat(accepted, 3)...)
	if kept := f.read(topic("unread")); len(kept) > 6 || kept[len(kept)-1].Sequence != 18 {
		t.Errorf("a topic with no trigger keeps %d messages", len(kept))
	}
}

func TestLimitsAreNamed(t *testing.T) {
	f := newFixture(t, limits.Limits{Topics: 2, MessageBytes: 10},
		func(w http.ResponseWriter, _ *http.Request, body string) {
			_, _ = io.WriteString(w, body+body)
		})
	f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out", ErrorTopic: "e", MaxRetries: 3})
	f.publish(topic("in"), "0123456789")
	if got := f.await(topic("e"), 1)[0].Header.Get(api.MessageErrorHeader); !strings.Contains(got, "limit is 10 bytes") {
		t.Errorf("an answer that is too large gives %q", got)
	}
	f.wantCalls("0123456789")
	for _, test := range []struct {
		to         api.TopicRef
		data, want string
	}{
		{topic("in"), "0123456789x", "limit is 10 bytes (--max-message-size)"},
		{topic("third"), "", "limit of 2 topics"},
		{topic("a.*"), "", "orders.created"},
		{api.TopicRef{Namespace: "default.a", Name: "b"}, "", "not a namespace"},
	} {
		if err := f.client.Publish(t.Context(), test.to, nil, strings.NewReader(test.data)); err == nil ||
			!strings.Contains(err.Error(), test.want) {
			t.Errorf("%v: got %v, want %q", test.to, err, test.want)
		}
	}
}

func TestFunctionsPublishToTheirOwnNamespaceOnly(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	controller := web.Peer{URL: f.client.URL, Token: "secret"}
	own, other := Variables(controller, "team"), Variables(controller, "default")
	if err := (web.Peer{URL: own[0].Value, Token: own[1].Value}).Call(t.Context(), http.MethodPost, "/news", "hi",
		nil); err != nil {
		t.Fatal(err)
	}
	if err := (web.Peer{URL: other[0].Value, Token: own[1].Value}).Call(t.Context(), http.MethodPost, "/news", "hi",
		nil); !apierrors.IsUnauthorized(err) {
		t.Errorf("publishing to another namespace: %v", err)
	}
	if own, other := f.read(api.TopicRef{Namespace: "team", Name: "news"}), f.read(topic("news")); len(own) != 1 ||
		len(other) != 0 {
		t.Errorf("its own topic has %v, and the other %v", own, other)
	}
}

func TestTriggerOutlivesItsTopic(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	f.publish(topic("in"), "old")
	reader := f.trigger(api.MessageQueueTriggerSpec{ResponseTopic: "out", MessageQueueType: api.QueueNATSStreaming})
	f.await(topic("out"), 1)
	triggertest.AwaitReason(t, f.host, reader, "Running")
	if err := f.client.DeleteTopic(t.Context(), "default", "in"); err != nil {
		t.Fatal(err)
	}
	f.publish(topic("in"), "new")
	f.await(topic("out"), 2)
	f.wantCalls("new", "old")
}

func TestOnlyNewMessages(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	f.publish(topic("in"), "old")
	reader := f.trigger(api.MessageQueueTriggerSpec{Metadata: map[string]string{"deliverPolicy": "new"}})
	triggertest.AwaitReason(t, f.host, reader, "Running")
	f.publish(topic("in"), "new")
	f.awaitDrained()
	f.wantCalls("new")
}

func TestUnsupportedTriggerSaysSoAndStartsNoBroker(t *testing.T) {
	f := newFixture(t, limits.Limits{}, echo)
	reader := f.trigger(api.MessageQueueTriggerSpec{MessageQueueType: "redis", Kind: "keda"})
	if ready := triggertest.AwaitReason(t, f.host, reader, "NotSupported"); !strings.Contains(ready.Message, "redis") {
		t.Errorf("the message is %q", ready.Message)
	}
	if files, err := os.ReadDir(f.dir); err != nil || len(files) > 0 {
		t.Errorf("the broker has made %v (%v)", files, err)
	}
}
