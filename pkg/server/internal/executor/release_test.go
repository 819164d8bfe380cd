package executor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/table"
)

var together = api.Rollout{Together: true}

// restore starts an executor on what a dump keeps: the function has another UID, and no status.
func (r *rig) restore(edit func(*api.FunctionRevision)) {
	time.Sleep(3 * time.Minute)
	r.stop()
	fn := r.stored()
	r.delete(api.KindFunction, "fn")
	for _, revision := range store.All[*api.FunctionRevision](r.cache) {
		revision = revision.DeepCopy()
		delete(revision.Annotations, api.FunctionUIDAnnotation)
		edit(revision)
		r.put(revision)
	}
	r.put(fn)
	r.start()
	time.Sleep(time.Second)
}

func TestAVerdictOutlastsCommandsRestartsAndARestore(t *testing.T) {
	for text, reason := range map[string]string{
		"unhealthy": "CheckFailed", "crashing": "StartFailed", "frail": "CrashLoop",
	} {
		t.Run(text, func(t *testing.T) {
			onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
				spec.Kind, spec.IdleTimeout = api.App, new(10)
				r.want("the first", r.command(api.Rollout{}, function("fn", "pkg", spec)), "")
				if text == "frail" {
					r.want("the update", r.command(together, code("pkg", text)), "")
					time.Sleep(30 * time.Second)
				} else {
					r.want("the update", r.command(api.Rollout{}, code("pkg", text)), reason)
				}
				for _, then := range []func(){
					func() {},
					r.restartIdle,
					func() { r.restore(func(*api.FunctionRevision) {}) },
					func() { time.Sleep(6 * time.Minute) },
				} {
					then()
					r.want("the call", r.call(0, 0).code, "one")
					r.want("the status", r.state(), "1 "+reason)
					labelled := r.stored()
					labelled.Labels = map[string]string{"at": fmt.Sprint(time.Now().Unix())}
					r.want("a label", r.command(api.Rollout{}, labelled), reason)
					r.want("the same again", r.command(together, code("pkg", text)), reason)
				}
				r.command(api.Rollout{Force: true})
				r.want("forced", r.state()[2:], "Deployed")
				r.want("a fix", r.command(together, code("pkg", "two")), "")
			})
		})
	}
}

func TestWhatAnEarlierReleaseRejectedOrHeldBackStaysSo(t *testing.T) {
	for record, want := range map[string][2]string{
		`{"serving":true,"check":"/health"}`: {"CheckFailed", "CheckFailed"},
		`{"serving":true,"together":true}`:   {"HeldBack", ""},
	} {
		onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
			r.deploy(spec)
			r.put(code("pkg", "unhealthy"))
			r.restore(func(revision *api.FunctionRevision) {
				if revision.Spec.Revision == 1 {
					metav1.SetMetaDataAnnotation(&revision.ObjectMeta, api.ServingAnnotation, record)
				} else {
					metav1.SetMetaDataAnnotation(&revision.ObjectMeta, api.FailedAnnotation, want[0])
				}
			})
			r.restartIdle()
			r.want("the call", r.call(0, 0).code+", "+r.state(), "one, 1 "+want[0])
			r.want("a command", r.command(api.Rollout{}), want[1])
		})
	}
}

func TestAProposalIsStartedOnceAndLeavesNoTraceIfItFails(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		spec.Secrets = []api.Reference{{Name: "key"}}
		r.want("the first", r.command(api.Rollout{}, secret("old"), function("fn", "pkg", spec)), "")
		warm := r.call(0, 0)
		stored := func() string {
			time.Sleep(5 * time.Second)
			text, _ := json.Marshal([]any{store.All[*api.Function](r.cache), store.All[*api.FunctionRevision](r.cache)})
			return string(text)
		}
		before := stored()
		for _, bad := range []api.Object{code("pkg", "broken"), secret("broken"), environment("broken")} {
			r.want("a bad one", r.command(together, bad), "StartFailed")
			r.want("what is stored", stored(), before)
		}
		if r.call(0, 0) != warm {
			t.Error("the warm instance was replaced")
		}
		r.started = 0
		r.want("a good one", r.command(together, code("pkg", "two"), secret("new"), environment("image")), "")
		r.want("the call", fmt.Sprint(r.call(0, 0).loaded, r.started), "two new image1")
	})
}

func TestALaterCommandSupersedesAProposalAndACallerThatLeavesEndsIt(t *testing.T) {
	onEachType(t, func(t *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		for _, later := range []api.Rollout{together, {}} {
			earlier := make(chan string)
			go func() { earlier <- r.command(together, code("pkg", "hang")) }()
			time.Sleep(time.Second)
			text := fmt.Sprint(later.Together)
			r.want("the later", r.command(later, code("pkg", text)), "")
			r.want("the earlier", <-earlier, "Superseded")
			r.want("the call", r.call(0, 0).code, text)
		}
		change := api.ChangeSet{Writes: []api.Write{{Action: api.Update, Object: code("pkg", "left")}}}
		api.Default(change.Writes[0].Object)
		change.Rollout.Functions = []api.Reference{{Namespace: "default", Name: "fn"}}
		ctx, cancel := context.WithTimeout(t.Context(), startTime/2)
		defer cancel()
		if _, err := r.executor.Propose(ctx, "left", change); err == nil || r.executor.Hold("left", nil, time.Minute) == nil {
			t.Error("it could still be stored")
		}
		if _, err := r.executor.Propose(t.Context(), "never stored", change); err != nil {
			t.Fatal(err)
		}
		r.want("the call", r.call(0, 0).code, "false")
		time.Sleep(5 * time.Minute)
		r.wantInstances(0, "after the lease")
	})
}

func TestAReleaseIsNotTakenBackToADeletedSecret(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		reading := spec
		reading.Secrets = []api.Reference{{Name: "key"}}
		r.command(api.Rollout{}, secret("leaked"), function("fn", "pkg", reading))
		r.want("the update", r.command(together, code("pkg", "frail"), function("fn", "pkg", spec)), "")
		r.delete(api.KindSecret, "key")
		time.Sleep(30 * time.Second)
		r.want("the call", r.call(0, 0).loaded, "frail  ")
		r.delete(api.KindFunction, "fn")
		time.Sleep(time.Minute)
	})
}

func TestAHungInstanceIsSaidToBeWithdrawnOnlyOnceEveryRouterHasDroppedIt(t *testing.T) {
	onEachType(t, func(_ *testing.T, r *rig, spec api.FunctionSpec) {
		r.deploy(spec)
		hung := r.call(0, 0).ID
		heard := func(edit func()) string {
			r.mu.Lock()
			edit()
			r.mu.Unlock()
			time.Sleep(3 * table.Heartbeat)
			r.mu.Lock()
			defer r.mu.Unlock()
			return strings.Join(r.routers[0].withdrawn, " ")
		}
		r.want("while one lags", heard(func() { r.routers[0].spent[hung], r.routers[1].deaf = table.TimedOut, true }), "")
		r.want("afterwards", heard(func() { r.routers[1].deaf = false }), hung)
	})
}
