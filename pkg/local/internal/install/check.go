package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fission.local/fission/internal/kube"
)

// Reach fails within seconds, and with advice, unless the API server takes our credentials.
func Reach(ctx context.Context, client *kube.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := client.Request("GET", "/version").MaxRetries(0).Do(ctx).Error(); err != nil {
		return fmt.Errorf("cannot use the cluster of context %q at %s: %w\n"+
			"Check that it runs and that you are logged in, or choose another with KUBECONFIG or --kube-context",
			client.Context, client.Host(), err)
	}
	return nil
}

// CheckRights names every right that installing needs and the kubeconfig lacks.
func CheckRights(ctx context.Context, client *kube.Client) error {
	objects, err := load(Options{})
	if err != nil {
		return err
	}
	type right struct{ verb, group, resource, namespace string }
	needed := map[right]bool{
		{"get", "", "secrets", kube.Namespace}:    true,
		{"create", "", "secrets", kube.Namespace}: true,
		{"patch", "", "secrets", kube.Namespace}:  true,
		{"list", "", "pods", kube.Namespace}:      true,
		{"create", "", "pods", kube.Namespace}:    true,
		{"list", "", "nodes", ""}:                 true,
	}
	for _, obj := range objects {
		for _, verb := range []string{"get", "create", "patch"} {
			needed[right{verb, resourceName(obj).Group, resourceName(obj).Resource, obj.GetNamespace()}] = true
		}
	}
	reviews := kube.For[*object](client,
		schema.GroupVersionResource{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectaccessreviews"})
	var mu sync.Mutex
	lacking := map[string][]string{}
	group, ctx := errgroup.WithContext(ctx)
	for right := range needed {
		group.Go(func() error {
			review, err := reviews.Create(ctx, &object{Object: map[string]any{
				"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
				"spec": map[string]any{"resourceAttributes": map[string]any{
					"verb": right.verb, "group": right.group, "resource": right.resource, "namespace": right.namespace,
				}},
			}})
			if err != nil {
				return err
			}
			if allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); !allowed {
				mu.Lock()
				defer mu.Unlock()
				lacking[right.resource] = append(lacking[right.resource], right.verb)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || len(lacking) == 0 {
		return err
	}
	message := fmt.Sprintf("the user of context %q lacks rights that installing needs:", client.Context)
	for _, resource := range slices.Sorted(maps.Keys(lacking)) {
		message += fmt.Sprintf("\n  %s: %s", resource, strings.Join(slices.Sorted(slices.Values(lacking[resource])), ", "))
	}
	return errors.New(message +
		"\nUse a cluster administrator's kubeconfig, or hand one the output of: fission install --export")
}

// CheckOwner refuses a cluster that holds the CRDs or components of another installation.
func CheckOwner(ctx context.Context, client *kube.Client) error {
	objects, err := load(Options{})
	if err != nil {
		return err
	}
	var foreign []string
	for _, obj := range objects {
		if obj.GetKind() != kindCRD && obj.GetKind() != kindDeployment {
			continue
		}
		found, err := resourceOf(client, obj).Get(ctx, obj.GetNamespace(), obj.GetName())
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && !ours(found) {
			foreign = append(foreign, "\n  "+obj.GetKind()+" "+obj.GetName())
		}
	}
	if len(foreign) == 0 {
		return nil
	}
	return fmt.Errorf("another installation of Fission owns these in the cluster:%s\n"+
		"Save its functions with \"fission dump\", remove it and its CRDs, "+
		"install again, and run \"fission restore\"", strings.Join(foreign, ""))
}

func ours(obj metav1.Object) bool { return obj.GetLabels()[kube.InstalledLabel] == kube.FieldManager }

// CheckStorage refuses a storage class that would leave the archive volume pending, or move it.
func CheckStorage(ctx context.Context, client *kube.Client, wanted string) error {
	claim, err := claims(client).Get(ctx, kube.Namespace, claimName)
	if err == nil {
		if has := claim.Spec.StorageClassName; wanted != "" && has != nil && *has != wanted {
			return fmt.Errorf("the archive volume has the storage class %q, and cannot change to %q\n"+
				"Leave out --storage-class, or run \"fission dump\" and \"fission uninstall --delete\", "+
				"install again, and run \"fission restore\"", *has, wanted)
		}
		return nil
	}
	resource := schema.GroupVersionResource{Group: "storage.k8s.io", Version: "v1", Resource: "storageclasses"}
	classes, _, err := kube.For[*object](client, resource).List(ctx, "", metav1.ListOptions{})
	if err != nil {
		return err
	}
	var names []string
	for _, class := range classes {
		isDefault := class.GetAnnotations()["storageclass.kubernetes.io/is-default-class"] == "true"
		if class.GetName() == wanted || wanted == "" && isDefault {
			return nil
		}
		names = append(names, class.GetName())
	}
	fix := "Install a storage provisioner first"
	if len(names) > 0 {
		fix = "Choose one with --storage-class: " + strings.Join(names, ", ")
	}
	if wanted == "" {
		return errors.New("the cluster has no default storage class for the archive volume\n" + fix)
	}
	return fmt.Errorf("the cluster has no storage class %q\n%s", wanted, fix)
}
