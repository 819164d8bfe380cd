package incluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Isolate gives each namespace that runs functions a NetworkPolicy by which only the
// components reach their pods. A foreign image's load call has no other protection from
// the rest of the cluster. It works until ctx ends.
func Isolate(ctx context.Context, client *kube.Client, cache *store.Cache) {
	namespaces := store.NewQueue()
	for _, kind := range []api.Kind{api.KindEnvironment, api.KindFunction} {
		cache.OnChange(ctx, kind, func(old, latest api.Object) {
			if old == nil {
				namespaces.Add(api.Key{Namespace: latest.GetNamespace()})
			}
		})
	}
	policies := kube.For[*networkingv1.NetworkPolicy](client,
		networkingv1.SchemeGroupVersion.WithResource("networkpolicies"))
	namespaces.Run(ctx, 1, func(ctx context.Context, key api.Key) error {
		_, err := policies.Apply(ctx, functionPolicy(key.Namespace))
		if apierrors.IsNotFound(err) {
			return nil // The namespace has gone.
		}
		return err
	})
}

func functionPolicy(namespace string) *networkingv1.NetworkPolicy {
	managed := map[string]string{kube.ManagedLabel: "true"}
	components := networkingv1.NetworkPolicyPeer{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: kube.Namespace}},
		PodSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: kube.ComponentLabel, Operator: metav1.LabelSelectorOpExists},
		}},
	}
	return &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fission-functions", Labels: managed},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: managed},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{components}}},
		},
	}
}
