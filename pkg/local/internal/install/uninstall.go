package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/internal/kube"
)

// Uninstall removes the components, and all that they made to run functions. It keeps the CRDs,
// the archives and the options unless told to delete the data too.
func Uninstall(ctx context.Context, client *kube.Client, deleteData bool) error {
	objects, err := load(Options{Choices: Choices{HA: true}}) // That has every object.
	if err != nil {
		return err
	}
	data := func(obj *object) bool {
		return stage(obj) == stageDefinitions || obj.GetKind() == kindClaim || obj.GetKind() == "ConfigMap"
	}
	// The components go first, or they would put back what is deleted after them.
	if err := remove(ctx, client, objects, func(obj *object) bool { return stage(obj) == stagePods }); err != nil {
		return err
	}
	if err := removeManaged(ctx, client); err != nil {
		return err
	}
	err = client.Secrets().Delete(ctx, kube.Namespace, kube.TokenSecret, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return remove(ctx, client, objects, func(obj *object) bool { return deleteData || !data(obj) })
}

// remove deletes the chosen objects that are ours, and waits until they and their pods have gone.
func remove(ctx context.Context, client *kube.Client, objects []*object, chosen func(*object) bool) error {
	objects = slices.DeleteFunc(slices.Clone(objects), func(obj *object) bool { return !chosen(obj) })
	return untilGone(ctx, func(ctx context.Context) (left string, _ error) {
		for _, obj := range objects {
			resource := resourceOf(client, obj)
			found, err := resource.Get(ctx, obj.GetNamespace(), obj.GetName())
			if err == nil && ours(found) {
				left = obj.GetKind() + " " + obj.GetName()
				if found.GetDeletionTimestamp() == nil {
					err = resource.Delete(ctx, obj.GetNamespace(), obj.GetName(),
						metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
				}
			}
			if err != nil && !apierrors.IsNotFound(err) {
				return "", err
			}
		}
		return left, nil
	})
}

// removeManaged deletes what the components made. No request is in flight once the routers
// have gone, so pods get no time to drain.
func removeManaged(ctx context.Context, client *kube.Client) error {
	kinds := []schema.GroupVersionResource{
		{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"},
		{Group: "apps", Version: "v1", Resource: "deployments"},
		{Group: "apps", Version: "v1", Resource: "replicasets"},
		{Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"},
		{Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"},
		{Version: "v1", Resource: "services"},
		{Version: "v1", Resource: "pods"},
		{Version: "v1", Resource: "secrets"},
		{Version: "v1", Resource: "configmaps"},
	}
	return untilGone(ctx, func(ctx context.Context) (left string, _ error) {
		for _, kind := range kinds {
			resource := kube.For[*object](client, kind)
			found, _, err := resource.List(ctx, "", metav1.ListOptions{LabelSelector: kube.ManagedLabel + "=true"})
			if err != nil {
				return "", err
			}
			options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}
			if kind.Group == "apps" {
				// The garbage collector would delete their pods with the whole grace period, and a kubelet that has
				// begun to wait does not heed a shorter one. A pod that holds a function waits for the executor.
				options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
			}
			for _, obj := range found {
				left = kind.Resource + "/" + obj.GetName() + " in namespace " + obj.GetNamespace()
				err := resource.Delete(ctx, obj.GetNamespace(), obj.GetName(), options)
				if err != nil && !apierrors.IsNotFound(err) {
					return "", err
				}
			}
		}
		return left, nil
	})
}

// untilGone repeats a deletion until it names nothing as left.
func untilGone(ctx context.Context, attempt func(context.Context) (left string, _ error)) error {
	var left string
	gone := func(context.Context) (_ bool, err error) {
		left, err = attempt(ctx)
		return left == "", err
	}
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 2*slowLimit, true, gone)
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("%s is still being deleted\nLook for a finalizer on it, and uninstall again", left)
	}
	return err
}
