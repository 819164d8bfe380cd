package source

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// fetcherAccount is the ServiceAccount with whose pull secrets, besides a package's own, Fission pulls its image.
const fetcherAccount = "fission-fetcher"

// AddPullSecrets names those secrets in each package that is an image, since the account goes with that Fission.
func (c *Cluster) AddPullSecrets(ctx context.Context, s *snapshot.Snapshot) {
	byNamespace := map[string][]corev1.LocalObjectReference{}
	for _, entry := range s.Entries {
		pkg, ok := entry.Object.(*api.Package)
		if !ok || pkg.Spec.Deployment.OCI == nil {
			continue
		}
		secrets, read := byNamespace[pkg.Namespace]
		if !read {
			secrets = c.pullSecrets(ctx, s, pkg.Namespace)
			byNamespace[pkg.Namespace] = secrets
		}
		image := pkg.Spec.Deployment.OCI
		for _, secret := range secrets {
			if !slices.Contains(image.ImagePullSecrets, secret) {
				image.ImagePullSecrets = append(image.ImagePullSecrets, secret)
				entry.Note("it now names the pull secret %q, which it had from the ServiceAccount %s", secret.Name, fetcherAccount)
			}
		}
	}
}

// pullSecrets leaves out those that do not exist. Fission passes over them, and here they would stop the pull.
func (c *Cluster) pullSecrets(
	ctx context.Context, s *snapshot.Snapshot, namespace string,
) []corev1.LocalObjectReference {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	account, err := kube.Core[*corev1.ServiceAccount](c.Client, "serviceaccounts").Get(limited, namespace, fetcherAccount)
	if err != nil {
		if !apierrors.IsNotFound(err) {
			s.Warn("packages in namespace %q may lack the pull secrets of its ServiceAccount: %v", namespace, err)
		}
		return nil
	}
	return slices.DeleteFunc(account.ImagePullSecrets, func(secret corev1.LocalObjectReference) bool {
		_, err := c.Get(ctx, snapshot.ID{Kind: api.KindSecret, Namespace: namespace, Name: secret.Name})
		return apierrors.IsNotFound(err)
	})
}
