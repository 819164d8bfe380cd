package pod

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

func desiredClaim(load *driver.Load) *corev1.PersistentVolumeClaim {
	return podspec.DataClaim(keyOf(dataOwner(load.Function)), load.Function.Spec.Data)
}

// createDataPod makes the claim too, if there is none. It returns nil while an earlier pod or claim has yet to go.
func (c *cluster) createDataPod(
	ctx context.Context, load *driver.Load, template corev1.PodTemplateSpec,
) (_ *corev1.Pod, err error) {
	desired, claims := desiredClaim(load), podspec.Claims(c.client)
	if _, err := claims.Create(ctx, desired); err != nil && !apierrors.IsAlreadyExists(err) {
		// A quota may refuse a claim before the name is found to be taken.
		if _, missing := claims.Get(ctx, desired.Namespace, desired.Name); missing != nil {
			return nil, err
		}
	}
	claim, err := claims.Patch(ctx, desired.Namespace, desired.Name, types.MergePatchType, patch{
		"metadata": patch{"annotations": patch{podspec.DataUserAnnotation: podspec.DataUserOf(&template.Spec)}},
	})
	if err != nil || claim.DeletionTimestamp != nil {
		return nil, ignoreNotFound(err)
	}
	template = *template.DeepCopy()
	if err := c.image.Share(ctx, c.client, claim.Namespace); err != nil {
		return nil, err
	}
	if err := c.fit(ctx, claim.Namespace, &template); err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = claim.Namespace, claim.Name
	if pod.OwnerReferences, err = c.ownedByNamespace(ctx, pod.Namespace); err != nil {
		return nil, err
	}
	created, err := c.pods.Create(ctx, pod)
	if apierrors.IsAlreadyExists(err) || podspec.IsNewNamespace(err) {
		return nil, nil
	}
	return created, err
}

// adaptClaim grows an existing claim to the size that a new version states, and refuses what a claim cannot do.
// A version that has run is never refused for its claim, since that may be the way back from a failed one.
func (c *cluster) adaptClaim(ctx context.Context, load *driver.Load) error {
	desired, stated, claims := desiredClaim(load), load.Function.Spec.Data, podspec.Claims(c.client)
	claim, err := claims.Get(ctx, desired.Namespace, desired.Name)
	if err != nil {
		return ignoreNotFound(err)
	}
	const advice = "; to move the data to another volume, dump it, delete the function and its data, and restore it"
	has, size := podspec.VolumeOf(claim), desired.Spec.Resources.Requests.Storage()
	switch growth := size.Cmp(*claim.Spec.Resources.Requests.Storage()); {
	case stated.StorageClass != "" && stated.StorageClass != has.StorageClass:
		return fmt.Errorf("the function's data is on a volume of the class %q, which cannot change"+advice, has.StorageClass)
	case stated.Size == "" || growth == 0:
		return nil
	case growth < 0:
		return fmt.Errorf("the function's data is on a volume of %s, which cannot shrink"+advice, has.Size)
	}
	_, err = claims.Patch(ctx, claim.Namespace, claim.Name, types.MergePatchType, patch{
		"spec": patch{"resources": patch{"requests": desired.Spec.Resources.Requests}},
	})
	if err != nil {
		return fmt.Errorf("the volume of the function's data cannot grow from %s: %w", has.Size, err)
	}
	return nil
}
