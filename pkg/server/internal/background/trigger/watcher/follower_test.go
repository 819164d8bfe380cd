package watcher

import (
	"context"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/server/api"
)

// script is an API server whose watches drop after the events that it holds.
type script struct {
	objects []*unstructured.Unstructured
	events  []watch.Event
	from    []string
}

func (s *script) List(context.Context, string, metav1.ListOptions) ([]*unstructured.Unstructured, string, error) {
	return s.objects, "listed", nil
}

func (s *script) Watch(_ context.Context, _ string, options metav1.ListOptions) (watch.Interface, error) {
	s.from = append(s.from, options.ResourceVersion)
	events := make(chan watch.Event, len(s.events))
	for _, event := range s.events {
		events <- event
	}
	close(events)
	s.events = nil
	return watch.NewProxyWatcher(events), nil
}

func object(name, version string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetName(name)
	object.SetUID(types.UID(name))
	object.SetResourceVersion(version)
	return object
}

func TestDroppedAndExpiredWatchesLoseAndRepeatNothing(t *testing.T) {
	server := &script{objects: []*unstructured.Unstructured{object("same", "1"), object("changes", "2")}}
	var got []string
	f := follower{source: server, known: map[types.UID]identity{}, connected: func() {},
		deliver: func(change watch.EventType, object *unstructured.Unstructured) {
			got = append(got, string(change)+" "+object.GetName())
		}}
	follow := func(events ...watch.Event) {
		server.events = events
		if err := f.follow(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	follow(watch.Event{Type: watch.Added, Object: object("goes", "3")}, watch.Event{
		Type: watch.Bookmark, Object: object("", "4"),
	})
	follow(watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus})
	server.objects = []*unstructured.Unstructured{object("same", "1"), object("changes", "7"), object("comes", "8")}
	follow()

	if want := []string{"ADDED same", "ADDED changes", "ADDED goes", "DELETED goes", "MODIFIED changes",
		"ADDED comes"}; !slices.Equal(got, want) {
		t.Errorf("delivered %q, want %q", got, want)
	}
	if want := []string{"listed", "4", "listed"}; !slices.Equal(server.from, want) {
		t.Errorf("watched from %q, want %q", server.from, want)
	}
}

func TestOtherNamespacesNeedTheSetting(t *testing.T) {
	foreign := &api.KubernetesWatchTrigger{Spec: api.KubernetesWatchTriggerSpec{Namespace: "other"}}
	api.Default(foreign)
	if err := (Watcher{}).Refuse(foreign); err == nil || !strings.Contains(err.Error(), "own namespace") {
		t.Errorf("without the setting: %v", err)
	}
	if err := (Watcher{AnyNamespace: true}).Refuse(foreign); err != nil {
		t.Errorf("with the setting: %v", err)
	}
}
