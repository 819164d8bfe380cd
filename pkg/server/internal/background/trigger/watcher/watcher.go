// Package watcher runs Kubernetes watch triggers.
package watcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// Unavailable is the trigger.Runner of watch triggers for a backend that has no Kubernetes objects.
type Unavailable struct {
	trigger.Runner[*api.KubernetesWatchTrigger] // Nil, since a refused trigger never runs.
}

// Refuse refuses every trigger.
func (Unavailable) Refuse(*api.KubernetesWatchTrigger) error {
	return errors.New("a watch trigger needs Kubernetes: start a cluster with `fission up --driver kind`")
}

// Watcher is the trigger.Runner of watch triggers on Kubernetes.
type Watcher struct {
	Kube *kube.Client
	// AnyNamespace lets a trigger watch a namespace other than its own.
	AnyNamespace bool
	Memory       *Memory
}

// Refuse says why a trigger cannot run here.
func (w Watcher) Refuse(obj *api.KubernetesWatchTrigger) error {
	if obj.Spec.Namespace == obj.Namespace || w.AnyNamespace {
		return nil
	}
	return fmt.Errorf("a trigger may watch only its own namespace: create it in %q, "+
		"or give --watch-any-namespace to `fission up` or `fission install`", obj.Spec.Namespace)
}

// Run calls the function for each change, in order and one at a time.
func (w Watcher) Run(ctx context.Context, obj *api.KubernetesWatchTrigger, run *trigger.Run) {
	kind, scope := kindOf(obj.Spec.Type), scopeOf(obj)
	defer w.Memory.save()
	f := follower{
		source:    kube.For[*unstructured.Unstructured](w.Kube, kind.GroupVersion().WithResource(obj.Spec.Type+"s")),
		namespace: obj.Spec.Namespace,
		selector:  labels.SelectorFromSet(obj.Spec.LabelSelector).String(),
		connected: func() { run.Up(fmt.Sprintf("watches %ss in namespace %s", obj.Spec.Type, obj.Spec.Namespace)) },
		deliver: func(change watch.EventType, object *unstructured.Unstructured) {
			object.SetGroupVersionKind(kind) // The items of a list come without it.
			if ctx.Err() == nil {
				call(ctx, run, change, object)
			}
			if change != watch.Deleted {
				w.Memory.set(scope, object.GetUID(), object.GetName())
			} else if ctx.Err() == nil { // Otherwise it may not have arrived, and the next run tells of it.
				w.Memory.set(scope, object.GetUID(), "")
			}
		},
	}
	retry.Until(ctx, retry.Patient, func() bool {
		var err error
		if f.known == nil {
			f.known, err = w.Memory.recall(scope)
		}
		if err == nil {
			err = f.follow(ctx)
		}
		if err != nil {
			run.Down("WatchFailed", err)
		}
		return false
	})
}

func kindOf(watched string) schema.GroupVersionKind {
	return map[string]schema.GroupVersionKind{
		"pod":                   corev1.SchemeGroupVersion.WithKind("Pod"),
		"service":               corev1.SchemeGroupVersion.WithKind("Service"),
		"replicationcontroller": corev1.SchemeGroupVersion.WithKind("ReplicationController"),
		"job":                   batchv1.SchemeGroupVersion.WithKind("Job"),
	}[watched]
}

func call(ctx context.Context, run *trigger.Run, change watch.EventType, object *unstructured.Unstructured) {
	body, err := json.MarshalIndent(object.Object, "", "    ")
	if err != nil {
		run.Failed(err)
		return
	}
	// The outcome is in the status. Whatever the function answers, the change has been delivered.
	_, _ = run.Call(ctx, trigger.Call{Body: body, Repeatable: true, Header: http.Header{
		"Content-Type":             {"application/json"},
		"X-Kubernetes-Event-Type":  {string(change)},
		"X-Kubernetes-Object-Type": {object.GetKind()},
	}})
}
