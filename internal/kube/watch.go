package kube

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Watch sends the changes that options select, as Ts, until ctx or the server ends it.
func (r Resource[T]) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := r.collection(namespace, options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(&events[T]{ctx, body, json.NewDecoder(body), r.decode}, reporter), nil
}

type events[T Object] struct {
	ctx    context.Context
	body   io.Closer
	stream *json.Decoder
	decode func([]byte) (T, error)
}

func (e *events[T]) Close() { e.body.Close() }

func (e *events[T]) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := e.stream.Decode(&event); err != nil {
		if e.ctx.Err() != nil {
			err = io.EOF // Any other error would wait for a reader who has left.
		}
		return "", nil, err
	}
	if event.Type == watch.Error {
		var status metav1.Status
		return event.Type, &status, json.Unmarshal(event.Object, &status)
	}
	obj, err := e.decode(event.Object)
	return event.Type, obj, err
}

// Informer mirrors the objects with the labels that selector names, or all if it is "". They
// come without their managedFields. The caller adds handlers and indexers, and runs it.
func (r Resource[T]) Informer(namespace, selector string) cache.SharedIndexInformer {
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			objects, version, err := r.List(ctx, namespace, metav1.ListOptions{LabelSelector: selector})
			list := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}
			for _, obj := range objects {
				list.Items = append(list.Items, obj)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return r.Watch(ctx, namespace, options)
		},
	}, listFirst{})
	informer := cache.NewSharedIndexInformerWithOptions(source, nil, cache.SharedIndexInformerOptions{
		Indexers: cache.Indexers{}, ObjectDescription: r.name.Resource,
	})
	// This fails only once the informer runs.
	_ = informer.SetTransform(func(item any) (any, error) {
		if obj, ok := item.(Object); ok {
			obj.SetManagedFields(nil)
		}
		return item, nil
	})
	return informer
}

// listFirst keeps informers from streaming their first list, which older servers refuse.
type listFirst struct{}

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }
