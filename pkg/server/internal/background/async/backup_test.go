package async

import (
	"bytes"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/web"
)

// RoundTrip serves the calls' API without a socket.
func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if request.Body == nil {
		request.Body = http.NoBody
	}
	apiserver.New(apiserver.Tokens{User: "token"}, r.calls.Routes()).ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

func (r *rig) client() *api.Client {
	return &api.Client{URL: "http://controller", Token: "token", Transport: r}
}

func (r *rig) export(credentials bool, namespaces ...string) (all []api.SavedCall) {
	r.Helper()
	for saved, err := range r.client().ExportCalls(r.Context(), namespaces, credentials) {
		if err != nil {
			r.Fatal(err)
		}
		all = append(all, saved)
	}
	return all
}

func each(calls []api.SavedCall) iter.Seq2[api.SavedCall, error] {
	return func(yield func(api.SavedCall, error) bool) {
		for i := 0; i < len(calls) && yield(calls[i], nil); {
			i++
		}
	}
}

func (r *rig) restore(calls []api.SavedCall, paused bool, want int) {
	r.Helper()
	if added, err := r.client().ImportCalls(r.Context(), each(calls), paused); added != want || err != nil {
		r.Fatalf("%d calls were imported (%v), want %d", added, err, want)
	}
}

// moveToEmpty goes on in another installation.
func (r *rig) moveToEmpty() {
	r.stop()
	r.path += "-new"
	r.seen, r.began = nil, time.Now()
	r.start()
}

func TestRestoredCallsAreWholeAndWaitUntilResumed(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		r.helloWith(api.AsyncPolicy{MaxAge: "1h"})
		r.accept(submission("hello", "done"))
		r.answerWith(http.StatusBadRequest)
		failed := r.accept(submission("hello", "failed"))
		orders := &api.MessageQueueTrigger{}
		orders.Namespace, orders.Name, orders.Spec.FunctionReference.Name = "shop", "orders", "hello"
		if err := r.calls.Keep(orders, trigger.Call{Body: []byte("\xff")}, 1, io.EOF); err != nil {
			t.Fatal(err)
		}
		delayed := submission("hello", "delayed")
		delayed.Delay, delayed.IdempotencyKey = 10*time.Hour, "7"
		r.accept(delayed)
		r.serve(func(_ http.ResponseWriter, request *http.Request, _ string) { <-request.Context().Done() })
		running := r.accept(submission("hello", "running"))
		saved := r.export(true)
		if only := r.export(true, "shop", "none"); len(saved) != 4 || len(only) != 1 || only[0].Trigger != "orders" {
			t.Fatalf("exported %+v, and of one namespace %+v", saved, only)
		}

		r.answerWith(http.StatusOK)
		r.moveToEmpty()
		r.restore(saved, true, 4)
		r.restore(saved, false, 0)
		r.restart()
		saved[2].State, saved[3].State = api.CallPaused, api.CallPaused
		if got := r.export(true); !reflect.DeepEqual(got, saved) {
			t.Errorf("restored %+v, want %+v", got, saved)
		}
		counts, err := r.client().CountCalls(t.Context(), "default")
		want := api.CallCounts{Namespace: "default", Function: "hello", Unfinished: 2, Paused: 2, Failed: 1}
		if err != nil || len(counts) != 1 || counts[0] != want {
			t.Errorf("the counts are %+v (%v)", counts, err)
		}
		listed, err := r.client().ListCalls(t.Context(), api.CallFilter{States: []api.CallState{api.CallPaused}}, 0)
		if err != nil || len(listed) != 2 || listed[1].ID != running {
			t.Errorf("listed %+v (%v)", listed, err)
		}
		first := delayed.ID
		delayed.ID = NewID()
		if r.accept(delayed) != first {
			t.Error("a restored call has lost its key")
		}

		time.Sleep(3 * time.Hour)
		r.apply(api.ResumeCalls, api.CallFilter{Namespace: "shop"}, 0)
		r.apply(api.ResumeCalls, api.CallFilter{}, 2)
		time.Sleep(8 * time.Hour)
		r.restore(saved, false, 0)
		r.expectAttempts("10800 hello running", "35940 hello delayed")
		r.expect(failed, api.CallFailed, 1, "400")
	})
}

func TestAnExportHasCredentialsOnlyIfAskedFor(t *testing.T) {
	withRig(t, limits.Limits{}, func(r *rig) {
		const head = "PUT /a%2Fb HTTP/1.1\r\nHost: shop\r\n"
		const tail = "X-Author: ann\r\nContent-Length: 13\r\n\r\n\r\n\r\nCookie: x"
		s := submission("hello", "")
		s.Delay = time.Hour
		s.Request = []byte(head + "Authorization: a\r\nCookie: b\r\nCookie: c\r\nX-API-Key: d\r\nx_auth_token: e\r\n" + tail)
		r.accept(s)
		if got := r.export(true)[0]; !bytes.Equal(got.HTTP, s.Request) || got.Omitted != nil {
			t.Errorf("with credentials: %q, %q", got.HTTP, got.Omitted)
		}
		got := r.export(false)[0]
		if string(got.HTTP) != head+tail ||
			!slices.Equal(got.Omitted, []string{"Authorization", "Cookie", "X-API-Key", "x_auth_token"}) {
			t.Errorf("without: %q, %q", got.HTTP, got.Omitted)
		}
	})
}

func TestAnImportThatIsMalformedOrHasNoRoomSaysSo(t *testing.T) {
	withRig(t, limits.Limits{CallBytes: 20 << 10}, func(r *rig) {
		var calls []api.SavedCall
		for range 3 {
			call := api.AsyncCall{ID: NewID(), Namespace: "default", Function: "hello", State: api.CallWaiting}
			calls = append(calls, api.SavedCall{AsyncCall: call, HTTP: encodePost(nil, nil), Key: "taken"})
		}
		for _, spoil := range []func(*api.SavedCall){
			func(c *api.SavedCall) { c.ID = "" },
			func(c *api.SavedCall) { c.Function = "hello@x" },
			func(c *api.SavedCall) { c.State = api.CallRunning },
			func(c *api.SavedCall) { c.HTTP = c.HTTP[:20] },
		} {
			spoilt := slices.Clone(calls[:2])
			spoil(&spoilt[1])
			_, err := r.client().ImportCalls(t.Context(), each(spoilt), true)
			if err == nil || web.StatusOf(err).Code != http.StatusBadRequest || len(r.list(api.CallFilter{})) > 0 {
				t.Errorf("%+v gave %v", spoilt[1], err)
			}
		}
		_, err := r.client().ImportCalls(t.Context(), each(calls), true)
		if err == nil || !strings.Contains(err.Error(), "--max-calls-size") || len(r.list(api.CallFilter{})) != 2 {
			t.Errorf("a full store gave %v", err)
		}
	})
}
