package async

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	bolt "go.etcd.io/bbolt"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/nats/natstest"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/web"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// eachSample gives the values that a release stored in format v1. A line has a bucket, a number and a quoted value.
func eachSample(t *testing.T, store func(bucket string, number uint64, value []byte) error) {
	t.Helper()
	for line := range strings.Lines(string(must(os.ReadFile("testdata/calls-v1.txt")))) {
		var bucket, value string
		var number uint64
		_, err := fmt.Sscanf(line, "%s %d %q", &bucket, &number, &value)
		if err = errors.Join(err, store(bucket, number, []byte(value))); err != nil {
			t.Fatal(err)
		}
	}
}

func sampleFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls-v1.db")
	db := must(bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true, FreelistType: bolt.FreelistMapType}))
	defer db.Close()
	eachSample(t, func(bucket string, number uint64, value []byte) error {
		return db.Update(func(tx *bolt.Tx) error {
			return must(tx.CreateBucketIfNotExists([]byte(bucket))).Put(binary.BigEndian.AppendUint64(nil, number), value)
		})
	})
	return path
}

func TestReleasedCallsOpenWhole(t *testing.T) {
	t.Run("in a file", func(t *testing.T) { wantSample(t, New(sampleFile(t), limits.Limits{})) })

	cluster, _ := natstest.Start(t)
	js := must(cluster.Connect())
	defer js.Conn().Close()
	var config jetstream.StreamConfig
	must(0, json.Unmarshal(must(os.ReadFile("testdata/stream-v1.json")), &config))
	t.Run("in NATS", func(t *testing.T) {
		must(0, nats.Persist(t.Context(), func(ctx context.Context) error {
			_, err := js.CreateStream(ctx, config)
			return err
		}))
		eachSample(t, func(bucket string, number uint64, value []byte) error {
			return nats.Persist(t.Context(), func(ctx context.Context) error {
				_, err := js.Publish(ctx, fmt.Sprintf("fission.calls.v1.%s.%d", bucket, number), value)
				return err
			})
		})
		wantSample(t, NewInCluster(cluster, limits.Limits{}))
		must(0, js.DeleteStream(t.Context(), config.Name))
	})
	t.Run("copied from a file to NATS", func(t *testing.T) {
		path := sampleFile(t)
		must(0, durable.Stream(cluster, StreamName, 0).Check())
		for range 2 {
			must(0, durable.Copy(cluster, StreamName, path))
		}
		wantSample(t, NewInCluster(cluster, limits.Limits{}))
	})
}

func wantSample(t *testing.T, calls *Calls) {
	t.Helper()
	defer calls.Close()
	var got []string
	listed := must(calls.List(api.CallFilter{}, 0))
	for _, call := range listed {
		call = must(calls.Get(call.ID))
		line := fmt.Sprintf("%s %s%s %s %d %s %q", call.Function, call.Route, call.Trigger, call.State, call.Attempts,
			call.Request.Path, call.Request.Text+string(call.Request.Binary))
		if call.Result != nil {
			line += fmt.Sprintf(" %d %s", call.Result.Status, call.Result.Text)
		}
		got = append(got, line)
	}
	const want = `work hook succeeded 1 / "good" 200 did good
work hook failed 1 / "bad" 500 not today
work hook waiting 0 /?a=%2F "later\xff"
work hook cancelled 0 / "dropped"
flaky flaky waiting 7 / "bad-so-far" 500 not today
work orders failed 1 / "\"bad message\""`
	if strings.Join(got, "\n") != want {
		t.Fatalf("the calls are:\n%s", strings.Join(got, "\n"))
	}
	if delay := listed[2].Due.Sub(listed[2].Created); delay != 100*time.Hour {
		t.Errorf("the delay is %s", delay)
	}

	const request = "POST / HTTP/1.1\r\nHost: shop.example\r\nX-Fission-Full-Url: /hook\r\nContent-Length: 4\r\n\r\n"
	repeat := Submission{ID: NewID(), Namespace: "default", Function: "work", Route: "hook", IdempotencyKey: "order-7"}
	repeat.Request = []byte(request + "good")
	if first := must(calls.Accept(repeat)); first.ID != listed[0].ID {
		t.Errorf("a repeat gave %+v", first)
	}
	repeat.Request = []byte(request + "evil")
	if _, err := calls.Accept(repeat); err == nil || web.StatusOf(err).Code != http.StatusUnprocessableEntity {
		t.Errorf("another request with the key gave %v", err)
	}
	must(calls.Accept(submission("work", "new")))
	retried := must(calls.Apply(api.RetryCalls, api.CallFilter{States: []api.CallState{api.CallFailed}}))
	if waiting := must(calls.List(api.CallFilter{States: []api.CallState{api.CallWaiting}}, 0)); len(waiting) != 5 {
		t.Errorf("after %d were retried, these wait: %+v", retried, waiting)
	}
}
