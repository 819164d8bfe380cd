package podspec

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
)

const (
	// DataLabel is on an app's claim, and on each pod that mounts it. It holds the app's name.
	DataLabel = "fission.io/data"
	// DataUserAnnotation is on the claim, and holds a DataUser as JSON.
	DataUserAnnotation = "fission.io/data-user-v1"

	dataVolume = "fission-data"
)

// Claims returns the resource of PersistentVolumeClaims.
func Claims(client *kube.Client) kube.Resource[*corev1.PersistentVolumeClaim] {
	return kube.Core[*corev1.PersistentVolumeClaim](client, "persistentvolumeclaims")
}

// DataName is that of an app's claim, and of its pod. The digest keeps it apart from users' own objects.
func DataName(app string) string {
	sum := sha256.Sum256([]byte(app))
	return fmt.Sprintf("data-%.38s-%x", app, sum[:4])
}

// DataClaim has no owner, so that it outlives its function. The volume must be a valid one.
func DataClaim(app types.NamespacedName, volume api.DataVolume) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace: app.Namespace, Name: DataName(app.Name),
		Labels: map[string]string{kube.ManagedLabel: "true", DataLabel: app.Name},
	}}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	size, _ := resource.ParseQuantity(cmp.Or(volume.Size, api.DefaultDataSize))
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: size}
	if volume.StorageClass != "" {
		claim.Spec.StorageClassName = &volume.StorageClass
	}
	return claim
}

// VolumeOf describes a claim.
func VolumeOf(claim *corev1.PersistentVolumeClaim) api.DataVolume {
	return api.DataVolume{
		Size: claim.Spec.Resources.Requests.Storage().String(), StorageClass: *cmp.Or(claim.Spec.StorageClassName, new("")),
	}
}

// MountData gives a pod's first container an app's claim. Call it after Merge and before Adapt.
func (c Cluster) MountData(meta *metav1.ObjectMeta, pod *corev1.PodSpec, app string) {
	meta.Labels[DataLabel] = app
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: dataVolume, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: DataName(app)},
	}})
	container := &pod.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts,
		corev1.VolumeMount{Name: dataVolume, MountPath: podagent.DataDir})

	pod.SecurityContext = cmp.Or(pod.SecurityContext.DeepCopy(), &corev1.PodSecurityContext{})
	security := pod.SecurityContext
	if security.FSGroup == nil && !c.AssignsUsers {
		security.FSGroup = new(int64(kube.User))
	}
	// Otherwise each start would visit every file.
	security.FSGroupChangePolicy = cmp.Or(security.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))

	// Locks hold only within one kernel. The first of an app's pods may go anywhere, as it matches its own term.
	pod.Affinity = cmp.Or(pod.Affinity.DeepCopy(), &corev1.Affinity{})
	pod.Affinity.PodAffinity = cmp.Or(pod.Affinity.PodAffinity, &corev1.PodAffinity{})
	terms := &pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PodAffinityTerm{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{DataLabel: app}},
	})
}

// DataUser is what another pod needs in order to reach an app's files as the app does, also once that is deleted.
type DataUser struct {
	Pod          *corev1.PodSecurityContext `json:"pod,omitempty"`
	User         *int64                     `json:"user,omitempty"`
	Group        *int64                     `json:"group,omitempty"`
	NodeSelector map[string]string          `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration        `json:"tolerations,omitempty"`
}

// DataUserOf is the value of DataUserAnnotation for an app's pod.
func DataUserOf(pod *corev1.PodSpec) string {
	security := cmp.Or(pod.Containers[0].SecurityContext, &corev1.SecurityContext{})
	text, _ := json.Marshal(DataUser{ // An API type always encodes.
		Pod: pod.SecurityContext, NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations,
		User:  cmp.Or(security.RunAsUser, pod.SecurityContext.RunAsUser),
		Group: cmp.Or(security.RunAsGroup, pod.SecurityContext.RunAsGroup),
	})
	return string(text)
}

// IsNewNamespace reports whether a pod was refused only because its namespace has no service account yet.
func IsNewNamespace(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `serviceaccount "default" not found`)
}
