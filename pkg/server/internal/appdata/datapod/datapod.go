// Package datapod reaches the data of apps on Kubernetes. Each use gets a pod of its own beside the app's, so it works
// alike whether the app is running, is scaled to zero or has been deleted, and takes none of the app's memory.
package datapod

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/appdata"
	"fission.local/fission/pkg/server/internal/appdata/dataapi"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// startWait allows for a cloud's disk to be made and attached.
	startWait = 5 * time.Minute
	pollPause = 250 * time.Millisecond
	// podRole keeps the executor from taking the pod for the app's own.
	podRole api.PodRole = "data"
)

// Volumes is the dataapi.Volumes of a Kubernetes cluster.
type Volumes struct {
	Client  *kube.Client
	Image   podspec.Image
	Cluster podspec.Cluster
}

// List implements dataapi.Volumes.
func (v Volumes) List(ctx context.Context, namespace string) (list []api.Data, _ error) {
	ours := metav1.ListOptions{LabelSelector: kube.ManagedLabel + "=true," + podspec.DataLabel}
	claims, _, err := podspec.Claims(v.Client).List(ctx, namespace, ours)
	for _, claim := range claims {
		if name := claim.Labels[podspec.DataLabel]; claim.DeletionTimestamp == nil && claim.Name == podspec.DataName(name) {
			list = append(list,
				api.Data{Namespace: claim.Namespace, Name: name, Claim: claim.Name, Volume: podspec.VolumeOf(claim)})
		}
	}
	return list, err
}

// Delete implements dataapi.Volumes. Kubernetes keeps the claim until the last pod that mounts it has ended.
func (v Volumes) Delete(ctx context.Context, app dataapi.App) error {
	claims, name := podspec.Claims(v.Client), podspec.DataName(app.Name)
	if err := claims.Delete(ctx, app.Namespace, name, metav1.DeleteOptions{}); apierrors.IsNotFound(err) {
		return dataapi.NotFound(app)
	} else if err != nil {
		return err
	}
	selector := metav1.ListOptions{LabelSelector: kube.ManagedLabel + "=true," + podspec.DataLabel + "=" + app.Name}
	pods, _, err := v.Client.Pods().List(ctx, app.Namespace, selector)
	for _, pod := range pods {
		if failure := v.Client.Pods().Delete(ctx, pod.Namespace, pod.Name, metav1.DeleteOptions{}); !isGone(failure) {
			err = errors.Join(err, failure)
		}
	}
	gone := err == nil && retry.Until(ctx, pollPause, func() bool {
		claim, err := claims.Get(ctx, app.Namespace, name)
		return isGone(err) || err == nil && claim.DeletionTimestamp == nil
	})
	if !gone {
		return cmp.Or(err, fmt.Errorf("the claim %s will go once the pods that mount it have ended", name))
	}
	return nil
}

func isGone(err error) bool { return apierrors.IsNotFound(err) }

// Use implements dataapi.Volumes.
func (v Volumes) Use(
	ctx context.Context, app dataapi.App, create *api.DataVolume, work func(dataapi.Volume) error,
) error {
	claim, err := podspec.Claims(v.Client).Get(ctx, app.Namespace, podspec.DataName(app.Name))
	switch {
	case isGone(err) && create == nil:
		return dataapi.NotFound(app)
	case isGone(err):
		if err = v.Client.EnsureNamespace(ctx, app.Namespace); err == nil {
			claim, err = podspec.Claims(v.Client).Create(ctx, podspec.DataClaim(app, *create))
		}
	case err == nil && create == nil && claim.Spec.VolumeName == "":
		return work(appdata.Folder(os.DevNull)) // A claim without a volume holds nothing, and may never get one.
	}
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	token := rand.Text()
	pod, err := v.create(starting, v.template(app, claim, token))
	if err != nil {
		return fmt.Errorf("making a pod to reach the data of %q: %w", app.Name, err)
	}
	defer func() {
		_ = v.Client.Pods().Delete(context.WithoutCancel(ctx), pod.Namespace, pod.Name, metav1.DeleteOptions{})
	}()
	peer, err := v.await(starting, pod, token)
	if err != nil {
		return fmt.Errorf("the pod %s, which is to reach the data of %q, did not start: %w", pod.Name, app.Name, err)
	}
	return work(remote{peer, api.Reference(app)})
}

func (v Volumes) template(app dataapi.App, claim *corev1.PersistentVolumeClaim, token string) *corev1.Pod {
	var pulls corev1.PodSpec
	container := v.Image.Container(&pulls, "data", Role, app.Namespace, app.Name, digestOf(token))
	container.VolumeMounts = []corev1.VolumeMount{{Name: "fission-tmp", MountPath: "/tmp"}}
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("10m"), "memory": resource.MustParse("32Mi")},
		Limits:   corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("512Mi")},
	}
	var user podspec.DataUser
	_ = json.Unmarshal([]byte(claim.Annotations[podspec.DataUserAnnotation]), &user) // An app that never ran has none.
	if security := container.SecurityContext; user.User != nil {
		security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = user.User, user.Group, new(*user.User != 0)
	}
	pod := &corev1.Pod{ObjectMeta: podspec.Meta(&metav1.ObjectMeta{}, podRole), Spec: podspec.New(container)}
	pod.Namespace, pod.GenerateName = claim.Namespace, claim.Name+"-copy-"
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim.Name, UID: claim.UID, Controller: new(true)},
	}
	spec := &pod.Spec
	spec.ImagePullSecrets, spec.SecurityContext = pulls.ImagePullSecrets, user.Pod
	spec.NodeSelector, spec.Tolerations = user.NodeSelector, user.Tolerations
	spec.RestartPolicy, spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(1))
	spec.Volumes = []corev1.Volume{
		{Name: "fission-tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}
	v.Cluster.MountData(&pod.ObjectMeta, spec, app.Name)
	v.Cluster.Adapt(spec)
	return pod
}

func (v Volumes) create(ctx context.Context, wanted *corev1.Pod) (pod *corev1.Pod, err error) {
	if err := v.Image.Share(ctx, v.Client, wanted.Namespace); err != nil {
		return nil, err
	}
	retry.Until(ctx, pollPause, func() bool {
		pod, err = v.Client.Pods().Create(ctx, wanted)
		return !podspec.IsNewNamespace(err)
	})
	return pod, err
}

func (v Volumes) await(ctx context.Context, created *corev1.Pod, token string) (peer web.Peer, failure error) {
	retry.Until(ctx, pollPause, func() bool {
		pod, err := v.Client.Pods().Get(ctx, created.Namespace, created.Name)
		if err != nil {
			failure = cmp.Or(failure, err)
			return isGone(err)
		}
		if trouble := v.Cluster.Patient(podspec.Stuck(pod)); trouble != nil {
			failure = trouble
			return trouble.Remaining(time.Now()) <= 0
		}
		if pod.Status.PodIP == "" {
			failure = fmt.Errorf("it is still %s", pod.Status.Phase)
			return false
		}
		peer = web.Peer{URL: "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(podagent.Port)), Token: token}
		failure = peer.Call(ctx, http.MethodGet, podagent.ReadyPath, nil, nil)
		return failure == nil
	})
	return peer, failure
}
