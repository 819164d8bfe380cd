package timer

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

// fixture's clock starts at midnight, UTC.
type fixture struct {
	*testing.T
	host  trigger.Host
	timer *api.TimeTrigger
	stop  func()

	path   string
	limits limits.Limits
	stored *async.Calls

	mu    sync.Mutex
	calls []string
}

func inBubble(t *testing.T, spec api.TimeTriggerSpec, function http.HandlerFunc, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, path: filepath.Join(t.TempDir(), "calls.db")}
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
	stored := async.New(f.path, f.limits)
	f.stored = stored
	f.stop = triggertest.Start(f.T, func(ctx context.Context) {
		defer stored.Close()
		var running sync.WaitGroup
		defer running.Wait()
		running.Go(func() { stored.Run(ctx, f.host, nil) })
		Run(ctx, f.host, stored)
	})
}

// wantTicks compares the stored calls, each as its state and its number of attempts.
func (f *fixture) wantTicks(want ...string) {
	f.Helper()
	synctest.Wait()
	ticks, err := f.stored.List(api.CallFilter{Timer: "tick"}, 0)
	var got []string
	for _, tick := range ticks {
		got = append(got, fmt.Sprint(tick.State, " ", tick.Attempts))
	}
	if err != nil || !slices.Equal(got, want) {
		f.Errorf("the ticks are %q (%v), want %q", got, err, want)
	}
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

func TestRestartsRepeatNoTickAndReportThoseSkipped(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 10s", SkipMissed: true}, succeed, func(f *fixture) {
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
		f.path += "-of-the-other"
		f.start()
		time.Sleep(45 * time.Second)
		f.wantCalls("00:00:10", "00:00:20", "00:00:30", "00:00:40")
	})
}

func TestTicksMissedWhileDownRunOnceLate(t *testing.T) {
	for _, replicated := range []bool{false, true} {
		inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, succeed, func(f *fixture) {
			time.Sleep(90 * time.Minute)
			f.stop()
			time.Sleep(3 * time.Hour)
			f.host.Replicated = replicated
			f.start()
			time.Sleep(time.Minute)
			f.stop()
			f.start()
			time.Sleep(time.Hour)
			f.wantCalls("01:00:00", "04:30:00", "05:00:00")
			if status := f.status(); status.SkippedTicks != 2 ||
				status.LastSkip != "2 from 2000-01-01T02:00:00Z, as the trigger was not running" {
				f.Errorf("the status is %+v", status)
			}
		})
	}
}

// A kill may come after a tick is stored and before the status says so, or with replicas, after its claim alone.
func TestATickWhoseStatusIsBehindRunsOnce(t *testing.T) {
	for _, stored := range []bool{true, false} {
		inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, succeed, func(f *fixture) {
			tick := time.Now().Add(time.Hour)
			time.Sleep(time.Minute)
			if !stored {
				f.stop()
			}
			time.Sleep(time.Hour)
			f.stop()
			behind := triggertest.Latest(f.T, f.host, f.timer)
			behind.Status.LastRun, behind.Status.NextRun = trigger.Stamp(tick), trigger.Stamp(tick)
			if _, err := f.host.Store.UpdateStatus(f.Context(), behind); err != nil {
				f.Fatal(err)
			}
			synctest.Wait()
			f.host.Replicated = true
			f.start()
			time.Sleep(time.Minute)
			f.wantTicks("succeeded 1")
		})
	}
}

func TestAPausedTimerOwesNoTicks(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, succeed, func(f *fixture) {
		time.Sleep(time.Minute)
		triggertest.Change(f.T, f.host, f.timer, func(timer *api.TimeTrigger) { api.SetPause(timer, api.PausedByUser) })
		time.Sleep(time.Hour)
		f.stop()
		time.Sleep(time.Hour)
		f.start()
		triggertest.Change(f.T, f.host, f.timer, func(timer *api.TimeTrigger) { api.SetPause(timer, api.NotPaused) })
		time.Sleep(time.Hour)
		f.wantCalls("03:00:00")
	})
}

func TestAJobThatAStopCutsShortRunsAgainHoweverLate(t *testing.T) {
	job := func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(10 * time.Minute):
		case <-r.Context().Done():
		}
	}
	inBubble(t, api.TimeTriggerSpec{Cron: "0 1 * * *", SkipMissed: true}, job, func(f *fixture) {
		time.Sleep(61 * time.Minute)
		f.wantTicks("running 0")
		f.stop() // It waits a minute.
		time.Sleep(12 * time.Hour)
		f.start()
		time.Sleep(time.Hour)
		f.wantCalls("01:00:00", "13:02:00")
		f.wantTicks("succeeded 1")
	})
}

func TestAChangedTimerLeavesItsJobRunningAndStartsNoSecond(t *testing.T) {
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(25 * time.Second) }
	inBubble(t, api.TimeTriggerSpec{Cron: "@every 10s"}, slow, func(f *fixture) {
		time.Sleep(15 * time.Second)
		triggertest.Change(f.T, f.host, f.timer, func(timer *api.TimeTrigger) { timer.Spec.Subpath = "/other" })
		time.Sleep(30 * time.Second)
		f.wantCalls("00:00:10", "00:00:40")
		f.wantTicks("succeeded 1", "running 0")
	})
}

func TestAnAnswerWhileTheServerStopsIsTheTicksOutcome(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(5 * time.Second)
		w.WriteHeader(http.StatusInternalServerError)
	}, func(f *fixture) {
		time.Sleep(time.Hour + time.Second)
		f.stop()
		f.start()
		time.Sleep(time.Minute)
		f.wantCalls("01:00:00")
		f.wantTicks("failed 1")
	})
}

func TestAFailedTickIsNotRetriedButCanBeReplayed(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Second)
		if time.Now().Minute() == 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}, func(f *fixture) {
		time.Sleep(150 * time.Minute)
		f.wantTicks("failed 1", "failed 1")
		if count, err := f.stored.Apply(api.RetryCalls, api.CallFilter{Timer: "tick"}); count != 2 || err != nil {
			f.Fatalf("%d were retried: %v", count, err)
		}
		time.Sleep(time.Minute)
		f.wantCalls("01:00:00", "02:00:00", "02:30:00", "02:30:01")
		f.wantTicks("succeeded 1", "succeeded 1")
	})
}

func TestATickWhoseInstanceGoesAwayGetsThreeRuns(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(api.ErrorHeader, "EOF")
		w.WriteHeader(http.StatusBadGateway)
	}, func(f *fixture) {
		time.Sleep(90 * time.Minute)
		f.wantCalls("01:00:00", "01:00:01", "01:00:03")
		f.wantTicks("failed 3")
	})
}

func helloCannotStart(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.URL.Path, "hello") {
		w.Header().Set(api.UnsentHeader, "true")
		w.Header().Set(api.ErrorHeader, "SyntaxError")
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func TestATickThatCannotStartFollowsItsTimer(t *testing.T) {
	inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, helloCannotStart, func(f *fixture) {
		time.Sleep(61 * time.Minute)
		if got := f.status().LastError; !strings.Contains(got, "SyntaxError") {
			f.Errorf("the last error is %q", got)
		}
		triggertest.Create(f.T, f.host, "mended", &api.Function{})
		triggertest.Change(f.T, f.host, f.timer, func(timer *api.TimeTrigger) {
			timer.Spec.FunctionReference.Name = "mended"
		})
		time.Sleep(time.Minute)
		f.wantTicks("succeeded 1")
	})
	inBubble(t, api.TimeTriggerSpec{Cron: "@hourly"}, helloCannotStart, func(f *fixture) {
		time.Sleep(61 * time.Minute)
		if err := f.host.Store.Delete(f.Context(), api.KindTimeTrigger, "default", "tick"); err != nil {
			f.Fatal(err)
		}
		time.Sleep(time.Minute)
		f.wantTicks("cancelled 0")
	})
}

func TestATimerWithNoRoomSaysSoAndGoesOnOnceThereIs(t *testing.T) {
	fail := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }
	inBubble(t, api.TimeTriggerSpec{Cron: "* * * * *"}, fail, func(f *fixture) {
		f.stop()
		f.limits.CallBytes = 20 << 10
		f.start()
		time.Sleep(5*time.Minute + 30*time.Second)
		f.wantTicks("failed 1", "failed 1")
		ready := triggertest.AwaitReason(f.T, f.host, f.timer, reasonNotStored)
		if !strings.Contains(ready.Message, "--max-calls-size") {
			f.Errorf("the message is %q", ready.Message)
		}
		if _, err := f.stored.Apply(api.PurgeCalls, api.CallFilter{}); err != nil {
			f.Fatal(err)
		}
		triggertest.AwaitReason(f.T, f.host, f.timer, "Running")
		f.wantTicks("failed 1")
		if skipped := f.status().SkippedTicks; skipped != 2 {
			f.Errorf("%d ticks were skipped", skipped)
		}
	})
}
