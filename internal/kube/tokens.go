package kube

import (
	"context"
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EnsureTokens returns the installation's TokenSecret, and makes it the first time. It is
// not among the manifests, so that they hold no secret and applying them changes none.
func (c *Client) EnsureTokens(ctx context.Context) (*corev1.Secret, error) {
	created, err := c.Secrets().Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: TokenSecret, Labels: map[string]string{InstalledLabel: FieldManager},
		},
		StringData: map[string]string{APIToken: rand.Text(), InternalToken: rand.Text()},
		Immutable:  new(true),
	})
	if apierrors.IsAlreadyExists(err) {
		return c.Secrets().Get(ctx, Namespace, TokenSecret)
	}
	return created, err
}
