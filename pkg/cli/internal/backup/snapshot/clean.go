package snapshot

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

// Clean gives obj its defaults, and removes all that means something only in the
// installation that it came from.
func Clean(obj api.Object) {
	api.Default(obj)
	// kubectl's copy of the object would hold on to old values, a Secret's among them.
	delete(obj.GetAnnotations(), api.FunctionUIDAnnotation)
	delete(obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	if api.PauseOf(obj) == api.PausedByRestore { // The next restore decides that anew.
		api.SetPause(obj, api.NotPaused)
	}
	*obj.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta) = metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(),
	}
	if spec := FunctionSpecOf(obj); spec != nil {
		spec.Package.PackageRef.ResourceVersion = ""
	}
	switch obj := obj.(type) {
	case *corev1.ConfigMap:
	case *corev1.Secret:
		if obj.Type == corev1.SecretTypeOpaque {
			obj.Type = "" // Only one of the backends fills it in.
		}
	case *api.Package:
		obj.Status = api.PackageStatus{
			BuildStatus: obj.Status.BuildStatus, BuildLog: obj.Status.BuildLog, BuildInputs: obj.Status.BuildInputs,
		}
		if obj.Status.BuildStatus.InProgress() {
			obj.Status = api.PackageStatus{BuildStatus: api.BuildPending}
		}
	default:
		reflect.ValueOf(obj).Elem().FieldByName("Status").SetZero()
	}
}
