package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// Object is a pointer to an API type, or to an unstructured.Unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// Resource reads and writes one kind of object. The namespace "" stands for all
// namespaces, or for none if the kind has none.
type Resource[T Object] struct {
	client *Client
	name   schema.GroupVersionResource
	decode func([]byte) (T, error)

	metadataOnly bool
}

// For returns a resource whose Go type is T, as in
//
//	kube.For[*appsv1.Deployment](client, appsv1.SchemeGroupVersion.WithResource("deployments"))
func For[T Object](client *Client, name schema.GroupVersionResource) Resource[T] {
	return Decoding(client, name, decodeAs[T])
}

// Decoding is For with a decoder of the caller's own.
func Decoding[T Object](client *Client, name schema.GroupVersionResource, decode func([]byte) (T, error)) Resource[T] {
	return Resource[T]{client: client, name: name, decode: decode}
}

// MetadataOnly is the resource with lists and watches in which the server sends no more than each object's metadata.
func (r Resource[T]) MetadataOnly() Resource[T] {
	r.metadataOnly = true
	return r
}

func decodeAs[T Object](text []byte) (T, error) {
	obj := reflect.New(reflect.TypeFor[T]().Elem()).Interface()
	if loose, ok := obj.(*unstructured.Unstructured); ok {
		// Its own decoder insists on a kind, which the items of a list lack.
		return obj.(T), kubejson.Unmarshal(text, &loose.Object)
	}
	return obj.(T), kubejson.Unmarshal(text, obj)
}

// Request begins a call of an object, or of the collection if name is "". It is the way to
// a subresource: Request("GET", namespace, pod).SubResource("log").Stream(ctx).
func (r Resource[T]) Request(method, namespace, name string) *rest.Request {
	root := "/apis"
	if r.name.Group == "" {
		root = "/api"
	}
	request := r.client.Request(method, root, r.name.Group, r.name.Version).
		NamespaceIfScoped(namespace, namespace != "").Resource(r.name.Resource)
	if name != "" {
		request.Name(name)
	}
	return request
}

// Get reads one object.
func (r Resource[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	return r.decoded(answer(ctx, r.Request(http.MethodGet, namespace, "").Name(name)))
}

// List returns the objects that options select, and the resourceVersion to watch from.
func (r Resource[T]) List(ctx context.Context, namespace string, options metav1.ListOptions) ([]T, string, error) {
	text, err := answer(ctx, r.collection(namespace, options))
	if err != nil {
		return nil, "", err
	}
	var list struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, "", err
	}
	objects := make([]T, len(list.Items))
	for i, item := range list.Items {
		if objects[i], err = r.decode(item); err != nil {
			return nil, "", err
		}
	}
	return objects, list.Metadata.ResourceVersion, nil
}

func (r Resource[T]) collection(namespace string, options metav1.ListOptions) *rest.Request {
	request := r.Request(http.MethodGet, namespace, "")
	if form := "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata"; r.metadataOnly && options.Watch {
		request.SetHeader("Accept", form)
	} else if r.metadataOnly {
		request.SetHeader("Accept", form+"List")
	}
	return request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// Create stores a new object.
func (r Resource[T]) Create(ctx context.Context, obj T) (T, error) {
	return r.decoded(send(ctx, r.Request(http.MethodPost, obj.GetNamespace(), ""),
		runtime.ContentTypeJSON, r.withKind(obj)))
}

// DryRunCreate returns the error that Create would, and stores nothing.
func (r Resource[T]) DryRunCreate(ctx context.Context, obj T) error {
	request := r.Request(http.MethodPost, obj.GetNamespace(), "").Param("dryRun", metav1.DryRunAll)
	_, err := r.decoded(send(ctx, request, runtime.ContentTypeJSON, r.withKind(obj)))
	return err
}

// Update replaces an object, or with a subresource such as "status", that part of it.
func (r Resource[T]) Update(ctx context.Context, obj T, subresource ...string) (T, error) {
	request := r.Request(http.MethodPut, obj.GetNamespace(), "").Name(obj.GetName()).SubResource(subresource...)
	return r.decoded(send(ctx, request, runtime.ContentTypeJSON, r.withKind(obj)))
}

// Patch sends patch as JSON. Text that is JSON already goes in as a json.RawMessage.
func (r Resource[T]) Patch(
	ctx context.Context, namespace, name string, patchType types.PatchType, patch any, subresource ...string,
) (T, error) {
	request := r.Request(http.MethodPatch, namespace, "").Name(name).SubResource(subresource...)
	return r.decoded(send(ctx, request, string(patchType), patch))
}

// Apply creates or changes an object by server-side apply, taking over the fields that it sets.
func (r Resource[T]) Apply(ctx context.Context, obj T) (T, error) {
	request := r.Request(http.MethodPatch, obj.GetNamespace(), "").Name(obj.GetName()).
		Param("fieldManager", FieldManager).Param("force", "true")
	return r.decoded(send(ctx, request, string(types.ApplyYAMLPatchType), r.withKind(obj)))
}

// Delete removes one object.
func (r Resource[T]) Delete(ctx context.Context, namespace, name string, options metav1.DeleteOptions) error {
	_, err := send(ctx, r.Request(http.MethodDelete, namespace, "").Name(name), runtime.ContentTypeJSON, options)
	return err
}

// withKind fills in what typed objects usually lack. An API type is named after its kind.
func (r Resource[T]) withKind(obj T) runtime.Object {
	if obj.GetObjectKind().GroupVersionKind().Kind != "" {
		return obj
	}
	copied := obj.DeepCopyObject()
	copied.GetObjectKind().SetGroupVersionKind(r.name.GroupVersion().WithKind(reflect.TypeOf(obj).Elem().Name()))
	return copied
}

func (r Resource[T]) decoded(text []byte, err error) (none T, _ error) {
	if err != nil {
		return none, err
	}
	return r.decode(text)
}

func send(ctx context.Context, request *rest.Request, contentType string, body any) ([]byte, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return answer(ctx, request.SetHeader("Content-Type", contentType).Body(text))
}

func answer(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	// Unlike Raw, Error reads the server's own message.
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}
