package isolation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

// Labels and annotations go on to pods, and a cluster's add-ons act on them with rights of their own: they attach
// networks, hand out cloud roles and copy Secrets. Such keys have a domain, so a deployer gets only the harmless ones.
const (
	openDomains = "app.kubernetes.io prometheus.io"
	openKeys    = corev1.LastAppliedConfigAnnotation + ` kubernetes.io/description kubernetes.io/change-cause
		cluster-autoscaler.kubernetes.io/safe-to-evict`
	// Dumps have these labels of ours. The components find their pods and each other by the rest.
	ownLabels = "fission.io/earlier-env-file fission.io/last-good-copy"
	// The components believe these annotations of ours. The command line keeps its notes in the rest.
	trustedAnnotations = `fission.io/written fission.io/target fission.io/version fission.io/inputs
		fission.io/executor-instance fission.io/address`
)

func listed(list, item string) bool { return slices.Contains(strings.Fields(list), item) }

func isHarmless(key string) bool {
	domain, _, hasDomain := strings.Cut(key, "/")
	return !hasDomain || listed(openDomains, domain) || listed(openKeys, key)
}

func checkMetadata(obj, old api.Object) error {
	switch {
	case len(obj.GetFinalizers()) > 0 && !same(obj.GetFinalizers(), old.GetFinalizers()):
		return forAdmins("metadata.finalizers")
	case len(obj.GetOwnerReferences()) > 0 && !same(obj.GetOwnerReferences(), old.GetOwnerReferences()):
		return forAdmins("metadata.ownerReferences")
	}
	if secret, ok := obj.(*corev1.Secret); ok && secret.Type == corev1.SecretTypeServiceAccountToken {
		return forAdmins("the type " + string(secret.Type))
	}
	return cmp.Or(
		checkKeys("label", obj.GetLabels(), old.GetLabels(), func(key string) bool { return listed(ownLabels, key) }),
		checkKeys("annotation", obj.GetAnnotations(), old.GetAnnotations(), func(key string) bool {
			return strings.HasPrefix(key, "fission.io/") && !listed(trustedAnnotations, key)
		}))
}

func checkKeys(noun string, values, old map[string]string, isOurs func(key string) bool) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if before, had := old[key]; !isHarmless(key) && !isOurs(key) && (!had || before != values[key]) {
			return fmt.Errorf("only an admin may set the %s %s; a key without a domain is free to use", noun, key)
		}
	}
	return nil
}
