package timer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/trigger"
	"fission.local/fission/pkg/server/internal/trigger/triggertest"
)

// fixture's clock starts at midnight, UTC.
type fixture struct {
	*testing.T
	host  trigger.Host
	timer *api.TimeTrigger
	stop  func()

	mu    sync.Mutex
	calls []string
}

func inBubble(t *testing.T, spec api.TimeTriggerSpec, function http.HandlerFunc, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t}
		f.host = triggertest.NewHost(t, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			f.calls = append(f.calls, time.Now().UTC().Format(time.TimeOnly))
			f.mu.Unlock()
			function(w, r)
		})
		spec.FunctionReference.Name = "hello"
		triggertest.Create(t, f.host, "hello", &api.Function{})
		f.timer = triggertest.Create(t, f.host, "tick", &api.TimeTrigger{Spec: spec})
		f.start()
		test(f)
	})
}

func succeed(http.ResponseWriter, *http.Request) {}

func (f *fixture) start() {
	f.stop = triggertest.Start(f.T, func(ctx context.Context) { Run(ctx, f.host) })
}

func (f *fixture) status() api.TriggerStatus { return triggertest.Latest(f.T, f.host, f.timer).Status }

func (f *fixture) wantCalls(want ...string) {
	f.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.calls, want) {
		f.Errorf("calls at %v, want %v", f.calls, want)
	}
}

func TestCallsDailyInItsZone(t *testing.T) {
	spec := api.TimeTriggerSpec{Cron: "0 1 * * *", TimeZone: "Asia/Tokyo", Method: "put", Subpath: "report?full=1"}
	inBubble(t, spec, func(_ http.ResponseWriter, r *http.Request) {
		got := fmt.Sprintln(r.Method, r.URL.RequestURI(), r.Header.Get("X-Fission-Timer-Name"), r.Header.Get(api.TokenHeader))
		if got != "PUT /fission-function/default/hello/report?full=1 tick internal\n" {
			t.Errorf("the call is %s", got)
		}
	}, func(f *fixture) {
		time.Sleep(48 * time.Hour)
		f.wantCalls("16:00:00", "16:00:00")
		if status := f.status(); time.Since(status.LastRun.Time) != 8*time.Hour ||
			time.Until(status.NextRun.Time) != 16*time.Hour {
			f.Errorf("the status is %+v", status)
		}
	})
}

func TestSlowFunctionPilesNothingUp(t *testing.T) {
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(25 * time.Second) }
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 10s"}, slow, func(f *fixture) {
		time.Sleep(75 * time.Second)
		f.wantCalls("00:00:10", "00:00:40", "00:01:10")
		if status := f.status(); status.SkippedTicks != 4 || !strings.Contains(status.LastSkip, "still running") {
			f.Errorf("the status is %+v", status)
		}
	})
}

func TestRestartsRepeatNoTickAndReportThoseMissed(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 10s"}, succeed, func(f *fixture) {
		time.Sleep(10*time.Second + time.Millisecond)
		f.stop()
		f.start()
		time.Sleep(15 * time.Second)
		f.stop()
		time.Sleep(30 * time.Second)
		f.start()
		time.Sleep(10 * time.Second)
		f.wantCalls("00:00:10", "00:00:20", "00:01:00")
		if status := f.status(); status.SkippedTicks != 3 ||
			status.LastSkip != "3 from 2000-01-01T00:00:30Z, as the trigger was not running" {
			f.Errorf("the status is %+v", status)
		}
	})
}

func TestClockSetBackRepeatsNoTick(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "*/10 * * * * *"}, succeed, func(f *fixture) {
		f.stop()
		ahead := triggertest.Latest(f.T, f.host, f.timer)
		ahead.Status.LastRun = trigger.Stamp(time.Now().Add(20 * time.Second))
		if _, err := f.host.Store.UpdateStatus(f.Context(), ahead); err != nil {
			f.Fatal(err)
		}
		synctest.Wait()
		f.start()
		time.Sleep(35 * time.Second)
		f.wantCalls("00:00:30")
	})
}

func TestFollowsItsFunctionAndItsSpec(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 10s"}, succeed, func(f *fixture) {
		triggertest.Change(f.T, f.host, f.timer, func(timer *api.TimeTrigger) { timer.Spec.FunctionReference.Name = "later" })
		if ready := triggertest.AwaitReason(f.T, f.host, f.timer, "FunctionNotFound"); !strings.Contains(ready.Message,
			`"later"`) {
			f.Errorf("the message is %q", ready.Message)
		}
		time.Sleep(25 * time.Second)
		triggertest.Create(f.T, f.host, "later", &api.Function{})
		triggertest.AwaitReason(f.T, f.host, f.timer, "Running")
		time.Sleep(10 * time.Second)
		triggertest.Change(f.T, f.host, f.timer, func(timer *api.TimeTrigger) { timer.Spec.Cron = "* * * * *" })
		time.Sleep(30 * time.Second)
		if err := f.host.Store.Delete(f.Context(), api.KindTimeTrigger, "default", "tick"); err != nil {
			f.Fatal(err)
		}
		time.Sleep(time.Hour)
		f.wantCalls("00:00:30", "00:01:00")
	})
}

func TestLastErrorComesAndGoes(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 10s"}, func(w http.ResponseWriter, _ *http.Request) {
		if time.Now().Second() == 10 {
			http.Error(w, "out of\r\npaper", http.StatusTeapot)
		}
	}, func(f *fixture) {
		for _, want := range []string{"418 I'm a teapot: out of paper", ""} {
			time.Sleep(14 * time.Second)
			if got := f.status().LastError; got != want {
				f.Errorf("the last error is %q, want %q", got, want)
			}
		}
		f.wantCalls("00:00:10", "00:00:20")
	})
}

func TestStatusIsNotWrittenForEachCall(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 1s"}, succeed, func(f *fixture) {
		time.Sleep(100 * time.Second)
		if writes, _ := strconv.Atoi(triggertest.Latest(f.T, f.host, f.timer).ResourceVersion); writes < 10 || writes > 60 {
			f.Errorf("%d writes for 100 calls", writes)
		}
	})
}

// A leader that was frozen may run beside its successor for a moment.
func TestTwoReplicasFireEachTickOnce(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 10s"}, succeed, func(f *fixture) {
		f.stop()
		f.host.Replicated = true
		f.start()
		f.start()
		time.Sleep(45 * time.Second)
		f.wantCalls("00:00:10", "00:00:20", "00:00:30", "00:00:40")
	})
}
