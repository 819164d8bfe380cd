package ingress

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

const (
	httpRouteCondition = "HTTPRoute"
	// lookAgainAfter is how often a cluster without the Gateway API is asked whether it has been installed.
	lookAgainAfter = 10 * time.Second
)

// gateways keeps an HTTPRoute for each route that asks for one.
type gateways struct {
	store    store.Store
	cache    *store.Cache
	queue    store.Queue
	resource kube.Resource[*unstructured.Unstructured]
	informer cache.SharedIndexInformer
	// unavailable is why HTTPRoutes could not be listed, until they can.
	unavailable atomic.Pointer[error]
}

func runGateways(ctx context.Context, client *kube.Client, s store.Store, c *store.Cache) {
	g := &gateways{store: s, cache: c, queue: store.NewQueue()}
	g.resource = kube.For[*unstructured.Unstructured](client, httpRoutes)
	g.informer = g.resource.Informer(kube.Namespace, "")
	_, _ = g.informer.AddEventHandler(enqueueRoutes(g.queue)) // This fails only for an informer that has stopped.
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() {
		if g.awaitAPI(ctx) {
			group.Go(func() { g.informer.RunWithContext(ctx) })
			cache.WaitFor(ctx, "", g.informer.HasSyncedChecker())
			g.enqueueAll()
		}
	})
	g.queue.Follow(ctx, c, api.KindHTTPTrigger)
	g.queue.Run(ctx, 2, g.reconcile)
}

// awaitAPI spares the log the complaints of an informer whose kind does not exist.
func (g *gateways) awaitAPI(ctx context.Context) (found bool) {
	for {
		_, _, err := g.resource.List(ctx, kube.Namespace, metav1.ListOptions{Limit: 1})
		if err == nil {
			g.unavailable.Store(nil)
			return true
		}
		g.unavailable.Store(&err)
		g.enqueueAll()
		select {
		case <-time.After(lookAgainAfter):
		case <-ctx.Done():
			return false
		}
	}
}

func (g *gateways) enqueueAll() {
	for _, route := range store.All[*api.HTTPTrigger](g.cache) {
		if wantsHTTPRoute(route) {
			g.queue.Add(api.KeyOf(route))
		}
	}
}

func (g *gateways) reconcile(ctx context.Context, key api.Key) error {
	route := store.Get[*api.HTTPTrigger](g.cache, key.Namespace, key.Name)
	item, _, _ := g.informer.GetStore().GetByKey(kube.Namespace + "/" + nameOf(key))
	have, _ := item.(*unstructured.Unstructured)
	report := func(condition metav1.Condition) error { return store.SetCondition(ctx, g.store, route, condition) }
	switch unavailable := g.unavailable.Load(); {
	case !wantsHTTPRoute(route) || api.Validate(route) != nil:
		if have != nil && ours(have) {
			err := g.resource.Delete(ctx, kube.Namespace, have.GetName(), metav1.DeleteOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		return removeCondition(ctx, g.store, route, httpRouteCondition)
	case unavailable != nil:
		return report(refusal(*unavailable))
	case !g.informer.HasSynced():
		return nil // The route is queued again once it has.
	case have != nil && !ours(have):
		return report(store.Condition(httpRouteCondition, false, "NameTaken", fmt.Sprintf(
			"HTTPRoute %s/%s exists, and was not made for this route; rename one of them", kube.Namespace, have.GetName())))
	}
	written, err := g.resource.Apply(ctx, desiredHTTPRoute(route))
	if err == nil {
		return report(verdict(written))
	}
	if failure := report(refusal(err)); failure != nil || apierrors.IsInvalid(err) {
		return failure // An HTTPRoute that is invalid stays so until the route changes.
	}
	return err
}

func refusal(err error) metav1.Condition {
	if apierrors.IsNotFound(err) {
		return store.Condition(httpRouteCondition, false, "GatewayAPIMissing",
			"this cluster does not have the Gateway API's CRDs; install them, or use --route-provider ingress")
	}
	return store.Condition(httpRouteCondition, false, "Refused", err.Error())
}
