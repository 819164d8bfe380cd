package pause

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/server/api"
)

// Resume starts the work, and returns once the server has acted on each trigger.
// It conflicts, and starts nothing, if a trigger has changed since it was found.
func (w Work) Resume(ctx context.Context, client *api.Client) error {
	var writes []api.Write
	waiting := map[api.Kind]map[api.Reference]bool{}
	for _, trigger := range w.Triggers {
		trigger = trigger.DeepCopyObject().(api.Object)
		api.SetPause(trigger, api.NotPaused)
		writes = append(writes, api.Write{Action: api.Update, Object: trigger})
		kind := api.KindOf(trigger)
		if kind == api.KindFunction { // The write itself waits for its workers.
			continue
		}
		if waiting[kind] == nil {
			waiting[kind] = map[api.Reference]bool{}
		}
		waiting[kind][referenceTo(trigger)] = true
	}
	if len(writes) > 0 {
		if _, err := client.Apply(ctx, writes); err != nil {
			return err
		}
	}
	for namespace := range w.Calls {
		if _, err := client.ChangeCalls(ctx, api.ResumeCalls, api.CallFilter{Namespace: namespace}); err != nil {
			return fmt.Errorf("resuming the calls of namespace %q: %w\nTry again with: fission resume", namespace, err)
		}
	}
	for namespace := range w.Runs {
		if err := client.ResumeRuns(ctx, namespace); err != nil {
			return fmt.Errorf("resuming the runs of namespace %q: %w\nTry again with: fission resume", namespace, err)
		}
	}
	for kind, triggers := range waiting {
		if err := awaitStart(ctx, client, kind, triggers); err != nil {
			return err
		}
	}
	return nil
}

func referenceTo(obj api.Object) api.Reference {
	return api.Reference{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// awaitStart warns of each trigger that has been resumed and cannot run.
func awaitStart(ctx context.Context, client *api.Client, kind api.Kind, waiting map[api.Reference]bool) error {
	limited, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	warn := func(format string, args ...any) {
		if client.Warn != nil {
			client.Warn(fmt.Sprintf(format, args...))
		}
	}
	for change, err := range client.Objects(kind).Watch(limited, "") {
		if err != nil || change.Type == watch.Bookmark || !waiting[referenceTo(change.Object)] {
			continue
		}
		trigger := change.Object
		ready := meta.FindStatusCondition(api.StatusOf(trigger).Conditions, api.ConditionReady)
		if ready == nil || ready.Reason == api.ReasonPaused {
			continue
		}
		if !meta.IsStatusConditionTrue(api.StatusOf(trigger).Conditions, api.ConditionReady) {
			warn("%s %q: %s", kind.Noun(), trigger.GetNamespace()+"/"+trigger.GetName(), ready.Message)
		}
		delete(waiting, referenceTo(trigger))
		if len(waiting) == 0 {
			return nil
		}
	}
	if ctx.Err() == nil {
		warn("triggers that are resumed, and that the server has not started yet: %d", len(waiting))
	}
	return ctx.Err()
}
