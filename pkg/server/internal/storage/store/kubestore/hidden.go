package kubestore

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

// The store leaves out the Secrets and ConfigMaps that belong to Kubernetes, to Helm or to
// the installation itself. No function should read them, and Helm's are large.
var (
	hiddenNamespaces  = []string{kube.Namespace, metav1.NamespaceSystem, metav1.NamespacePublic, "local-path-storage"}
	hiddenSecretTypes = []corev1.SecretType{corev1.SecretTypeServiceAccountToken, "helm.sh/release.v1"}
)

const hiddenConfigMap = "kube-root-ca.crt"

// shared reports whether others keep objects of a kind too.
func shared(kind api.Kind) bool { return kind == api.KindSecret || kind == api.KindConfigMap }

// visible selects the objects that are not hidden.
func visible(kind api.Kind) metav1.ListOptions {
	if !shared(kind) {
		return metav1.ListOptions{}
	}
	var terms []string
	for _, namespace := range hiddenNamespaces {
		terms = append(terms, "metadata.namespace!="+namespace)
	}
	if kind == api.KindConfigMap {
		terms = append(terms, "metadata.name!="+hiddenConfigMap)
	} else {
		for _, secretType := range hiddenSecretTypes {
			terms = append(terms, "type!="+string(secretType))
		}
	}
	return metav1.ListOptions{FieldSelector: strings.Join(terms, ","), LabelSelector: "!" + kube.ManagedLabel}
}

func hidden(obj api.Object) bool {
	_, ours := obj.GetLabels()[kube.ManagedLabel]
	ours = ours || slices.Contains(hiddenNamespaces, obj.GetNamespace())
	switch obj := obj.(type) {
	case *corev1.Secret:
		return ours || slices.Contains(hiddenSecretTypes, obj.Type)
	case *corev1.ConfigMap:
		return ours || obj.Name == hiddenConfigMap
	}
	return false
}

// refuseHidden stops a write that no read would show.
func refuseHidden(obj api.Object) error {
	if !hidden(obj) {
		return nil
	}
	return apierrors.NewForbidden(api.KindOf(obj).Resource().GroupResource(), obj.GetName(),
		errors.New("its namespace, name, type or label is reserved for Kubernetes, Helm or Fission itself"))
}
