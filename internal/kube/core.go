package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Core returns a resource of the core group, as in kube.Core[*corev1.Service](client, "services").
func Core[T Object](client *Client, plural string) Resource[T] {
	return For[T](client, corev1.SchemeGroupVersion.WithResource(plural))
}

// Pods returns the resource of that name.
func (c *Client) Pods() Resource[*corev1.Pod] { return Core[*corev1.Pod](c, "pods") }

// Secrets returns the resource of that name.
func (c *Client) Secrets() Resource[*corev1.Secret] { return Core[*corev1.Secret](c, "secrets") }

// Services returns the resource of that name.
func (c *Client) Services() Resource[*corev1.Service] { return Core[*corev1.Service](c, "services") }

// Deployments returns the resource of that name.
func (c *Client) Deployments() Resource[*appsv1.Deployment] {
	return For[*appsv1.Deployment](c, appsv1.SchemeGroupVersion.WithResource("deployments"))
}

// Leases returns the resource of that name.
func (c *Client) Leases() Resource[*coordinationv1.Lease] {
	return For[*coordinationv1.Lease](c, coordinationv1.SchemeGroupVersion.WithResource("leases"))
}

// EnsureNamespace creates a namespace unless it exists.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := Core[*corev1.Namespace](c, "namespaces").Create(ctx, namespace)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
