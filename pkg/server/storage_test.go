package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/nats/natstest"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/storage/bucket/buckettest"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
	"fission.local/fission/pkg/server/internal/web"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

// controllerData is what one controller sees of its storage.
type controllerData struct {
	storage
	t      *testing.T
	topics broker.Broker
	stop   func()
}

func startController(t *testing.T, dir string, shared shared, cache *store.Cache) controllerData {
	in := installation{Settings: Settings{Limits: Limits{}.WithDefaults()}, controller: web.Peer{Token: "token"}}
	data := must(in.openStorage(t.Context(), dir, shared, cache, archive.Guard{}))(t)
	builtin := &nats.Builtin{Dir: filepath.Join(dir, topicsFolder), Cluster: shared.cluster, Limits: in.Limits}
	return controllerData{data, t, must(builtin.Namespace("default"))(t), func() {
		builtin.Close()
		data.calls.Close()
		stopping, cancel := context.WithCancel(t.Context())
		cancel()
		for _, mirror := range data.mirrors {
			mirror(stopping)
		}
	}}
}

// store puts a word into each kind of storage.
func (c controllerData) store(word string) {
	must(c.archives.Put(strings.NewReader(word), ""))(c.t)
	c.logs.Append([]api.LogLine{{Namespace: "default", Function: "fn", Instance: "one", Time: time.Now(), Text: word}})
	must(c.calls.Accept(async.Submission{
		ID: async.NewID(), Namespace: "default", Function: "fn", Request: []byte("GET /" + word + " HTTP/1.1\r\n\r\n"),
	}))(c.t)
	must(0, c.topics.Publish(c.t.Context(), "jobs", api.Message{Data: []byte(word)}))(c.t)
}

func (c controllerData) want(words ...string) {
	t, got := c.t, map[string][]string{}
	t.Helper()
	for _, info := range must(c.archives.List())(t) {
		got["archives"] = append(got["archives"], string(must(os.ReadFile(must(c.archives.Path(info.ID))(t)))(t)))
	}
	slices.Sort(got["archives"])
	must(0, c.logs.Read(t.Context(), "", "", api.LogOptions{Tail: -1}, func(lines []api.LogLine) bool {
		for _, line := range lines {
			got["logs"] = append(got["logs"], line.Text)
		}
		return true
	}))(t)
	for _, call := range must(c.calls.List(api.CallFilter{}, 0))(t) {
		got["calls"] = append(got["calls"], must(c.calls.Get(call.ID))(t).Request.Path[1:])
	}
	must(0, nats.Persist(t.Context(), func(ctx context.Context) error {
		messages, err := c.topics.Read(ctx, "jobs", false)
		got["topics"] = nil
		if err != nil {
			return err
		}
		for message, err := range messages {
			if err != nil {
				return context.DeadlineExceeded // The cluster may have placed the reader on a server that is gone.
			}
			got["topics"] = slices.Compact(append(got["topics"], string(message.Data)))
		}
		return nil
	}))(t)
	for _, kind := range []string{"archives", "logs", "calls", "topics"} {
		if !slices.Equal(got[kind], words) {
			t.Errorf("the %s hold %q, want %q", kind, got[kind], words)
		}
	}
}

// unread returns the messages that a reader has yet to finish, and finishes up to a word.
func (c controllerData) unread(upTo string) (words []string) {
	stop := errors.New("enough")
	reader := broker.Subscription{Name: "reader", Spec: &api.MessageQueueTriggerSpec{Topic: "jobs"}}
	err := c.topics.Drain(c.t.Context(), reader, func(message api.Message) (bool, error) {
		if string(message.Data) > upTo {
			return false, stop
		}
		words = append(words, string(message.Data))
		return true, nil
	})
	if err != nil && !errors.Is(err, stop) {
		c.t.Fatal(err)
	}
	return words
}

func TestSharedStorage(t *testing.T) {
	config := buckettest.Start(t)
	cluster, servers := natstest.Start(t)
	to := shared{must(bucket.Open(config))(t), &cluster}
	must(0, PrefixClaim{}.apply(to.bucket))(t)
	objects, cache := storetest.New(t)
	fn := must(objects.Create(t.Context(),
		&api.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "fn"}}))(t)
	must(0, cache.Await(t.Context(), store.Wrote(fn)))(t)

	t.Run("takes all that a volume holds, also at a second try", func(t *testing.T) {
		volume := t.TempDir()
		for _, word := range []string{"a", "b"} {
			alone := startController(t, volume, shared{}, cache)
			alone.store(word)
			alone.unread("a")
			alone.stop()
			must(0, to.copyFrom(t.Context(), volume))(t)
		}
		leader := startController(t, t.TempDir(), to, cache)
		defer leader.stop()
		leader.want("a", "b")
		if unread := leader.unread("z"); !slices.Equal(unread, []string{"b"}) {
			t.Errorf("a reader that had finished a got %q", unread)
		}
		leader.store("c")
		if err := to.copyFrom(t.Context(), volume); err == nil || !strings.Contains(err.Error(), "another installation") {
			t.Errorf("a copy over topics that are in use gave %v", err)
		}
	})

	t.Run("outlasts a leader and a NATS server", func(t *testing.T) {
		first := startController(t, t.TempDir(), to, cache)
		first.store("d")
		for _, server := range servers {
			if server.JetStreamIsStreamLeader("$G", "fission-calls-v1") {
				server.Shutdown()
				break
			}
		}
		first.store("e")
		first.stop()
		second := startController(t, t.TempDir(), to, cache)
		defer second.stop()
		second.want("a", "b", "c", "d", "e")
	})

	t.Run("forgets what is deleted", func(t *testing.T) {
		first := startController(t, t.TempDir(), to, cache)
		must(first.calls.Apply(api.CancelCalls, api.CallFilter{}))(t)
		must(first.calls.Apply(api.PurgeCalls, api.CallFilter{}))(t)
		for _, info := range must(first.archives.List())(t) {
			must(0, first.archives.Delete(info.ID))(t)
		}
		first.stop()
		must(0, objects.Delete(t.Context(), api.KindFunction, "default", "fn"))(t)
		must(0, cache.Await(t.Context(), store.Deleted(fn)))(t)
		second := startController(t, t.TempDir(), to, cache)
		defer second.stop()
		calls, left := must(second.calls.List(api.CallFilter{}, 0))(t), must(to.bucket.List())(t)
		left = slices.DeleteFunc(left, func(object bucket.Object) bool { return object.Name == "owner-v1.json" })
		if len(calls)+len(left) > 0 {
			t.Errorf("there are still %d calls, and the objects %v", len(calls), left)
		}
	})

	t.Run("has one owner for a prefix", func(t *testing.T) { testPrefixOwner(t, config, cache) })

	t.Run("is reached through the proxy that the variables name", func(t *testing.T) {
		server := must(url.Parse(config.Endpoint))(t)
		proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Host = server.Host
		}})
		defer proxy.Close()
		t.Setenv("HTTP_PROXY", proxy.URL)
		t.Setenv("NO_PROXY", "none.invalid")
		behind := config
		behind.Endpoint = "http://s3.invalid"
		must(0, must(bucket.Open(behind))(t).Check())(t)
	})

	t.Run("hides the journal's Secrets", func(t *testing.T) {
		file := statefile.File{Folder: statefile.InBucket(to.bucket, "token"), Name: journalFile}
		var got string
		must(0, errors.Join(file.Write("hunter2"), file.Read(&got)))(t)
		if got != "hunter2" || bytes.Contains(must(to.bucket.Read(journalFile))(t), []byte(got)) {
			t.Errorf("%q came back, or is in the bucket as it is", got)
		}
	})

	t.Run("takes the pod's identity where there is no Secret", func(t *testing.T) {
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"AccessKeyId": "tester", "SecretAccessKey": "secret", "Expiration": "2999-01-01T00:00:00Z"}`)
		}))
		defer agent.Close()
		for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"} {
			t.Setenv(name, "")
		}
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL)
		config.Secret = nil
		must(0, must(bucket.Open(config))(t).Check())(t)
	})

	t.Run("names wrong keys", func(t *testing.T) {
		config.Secret = map[string][]byte{"AWS_ACCESS_KEY_ID": []byte("tester"), "AWS_SECRET_ACCESS_KEY": []byte("wrong")}
		err := must(bucket.Open(config))(t).Check()
		if err == nil || !strings.Contains(err.Error(), "s3://tests/some/prefix") {
			t.Errorf("a wrong key gave %v", err)
		}
		config.Secret = map[string][]byte{"password": []byte("secret")}
		if _, err := bucket.Open(config); err == nil || !strings.Contains(err.Error(), "AWS_ACCESS_KEY_ID") {
			t.Errorf("a Secret with other keys gave %v", err)
		}
	})
}
