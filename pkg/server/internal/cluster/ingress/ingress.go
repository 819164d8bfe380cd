// Package ingress keeps an Ingress, or an HTTPRoute of the Gateway API, for each route that asks for one.
package ingress

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// condition is the type of the route's condition that describes its Ingress.
const condition = "Ingress"

// Run makes, repairs and removes Ingresses and HTTPRoutes until ctx ends.
func Run(ctx context.Context, client *kube.Client, s store.Store, c *store.Cache) error {
	resource := networkingv1.SchemeGroupVersion.WithResource("ingresses")
	r := &reconciler{store: s, cache: c, ingresses: kube.For[*networkingv1.Ingress](client, resource)}
	// The store leaves out the Secrets of this namespace.
	ingresses, secrets := r.ingresses.Informer(kube.Namespace, ""), client.Secrets().Informer(kube.Namespace, "")
	r.existing, r.secrets = ingresses.GetStore(), secrets.GetStore()
	queue := store.NewQueue()
	handler := enqueueRoutes(queue)
	enqueueAll := func(any) { // A certificate may have come or gone.
		for _, ingress := range r.existing.List() {
			handler.AddFunc(ingress)
		}
	}
	_, err := ingresses.AddEventHandler(handler)
	_, failure := secrets.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueueAll, DeleteFunc: enqueueAll})
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { runGateways(ctx, client, s, c) })
	group.Go(func() { ingresses.RunWithContext(ctx) })
	group.Go(func() { secrets.RunWithContext(ctx) })
	cache.WaitFor(ctx, "", ingresses.HasSyncedChecker(), secrets.HasSyncedChecker())
	queue.Follow(ctx, c, api.KindHTTPTrigger)
	queue.Run(ctx, 2, r.reconcile)
	return nil
}

// enqueueRoutes queues the route that an Ingress or an HTTPRoute is named after, whenever that changes.
func enqueueRoutes(queue store.Queue) cache.ResourceEventHandlerFuncs {
	enqueue := func(item any) {
		if name, err := cache.DeletionHandlingObjectToName(item); err == nil {
			queue.Add(routeNamed(name.Name))
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, latest any) { enqueue(latest) }, DeleteFunc: enqueue,
	}
}

type reconciler struct {
	store     store.Store
	cache     *store.Cache
	ingresses kube.Resource[*networkingv1.Ingress]
	existing  cache.Store
	secrets   cache.Store
}

func (r *reconciler) reconcile(ctx context.Context, key api.Key) error {
	route := store.Get[*api.HTTPTrigger](r.cache, key.Namespace, key.Name)
	item, _, _ := r.existing.GetByKey(kube.Namespace + "/" + nameOf(key))
	have, _ := item.(*networkingv1.Ingress)
	if !wantsIngress(route) || api.Validate(route) != nil {
		return r.remove(ctx, route, have)
	}
	want := desired(route)
	name := want.Namespace + "/" + want.Name
	report := func(holds bool, reason, message string) error {
		return store.SetCondition(ctx, r.store, route, store.Condition(condition, holds, reason, message))
	}
	if have != nil && !ours(have) {
		return report(false, "NameTaken",
			fmt.Sprintf("Ingress %s exists, and was not made for this route; rename one of them", name))
	}
	// Applying keeps what others add, such as a class, and writes nothing if nothing differs.
	if _, err := r.ingresses.Apply(ctx, want); err != nil {
		if failure := report(false, "Refused", err.Error()); failure != nil || apierrors.IsInvalid(err) {
			return failure // An Ingress that is invalid stays so until the route changes.
		}
		return err
	}
	tls := settingsOf(&route.Spec).tls
	if _, found, _ := r.secrets.GetByKey(kube.Namespace + "/" + tls); tls != "" && !found {
		return report(false, "SecretNotFound",
			fmt.Sprintf("Ingress %s needs the secret %q in its own namespace, %s", name, tls, kube.Namespace))
	}
	message := "Ingress " + name + " leads to the router"
	if config := route.Spec.RouteConfig; config != nil && len(config.Hostnames) > 1 {
		message += ", for the first host name only"
	}
	return report(true, "Created", message)
}

func ours(obj metav1.Object) bool { return obj.GetLabels()[routeLabel] != "" }

func (r *reconciler) remove(ctx context.Context, route *api.HTTPTrigger, have *networkingv1.Ingress) error {
	if have != nil && ours(have) {
		err := r.ingresses.Delete(ctx, have.Namespace, have.Name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return removeCondition(ctx, r.store, route, condition)
}

func removeCondition(ctx context.Context, s store.Store, route *api.HTTPTrigger, condition string) error {
	if route == nil || meta.FindStatusCondition(route.Status.Conditions, condition) == nil {
		return nil
	}
	return store.ChangeStatus(ctx, s, route, func(latest *api.HTTPTrigger) bool {
		return meta.RemoveStatusCondition(&latest.Status.Conditions, condition)
	})
}
