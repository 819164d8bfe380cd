package view

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

// ConditionTypes lists the conditions that Condition knows for a kind.
func ConditionTypes(kind api.Kind) []string {
	own := map[api.Kind][]string{
		api.KindFunction:    {api.ConditionUpToDate},
		api.KindHTTPTrigger: {"Ingress", "HTTPRoute", api.ConditionCertificate},
	}
	return append([]string{api.ConditionReady, api.ConditionAccepted}, own[kind]...)
}

// Condition returns how an object stands with its present spec. The status is Unknown until the server has seen that.
func Condition(obj api.Object, name string) metav1.Condition {
	stored := meta.FindStatusCondition(api.StatusOf(obj).Conditions, name)
	pkg, isPackage := obj.(*api.Package)
	switch {
	case isPackage && name == api.ConditionReady:
		return packageReady(pkg)
	case stored == nil && name == api.ConditionAccepted: // The server stores it only once there is something to say.
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Supported"}
	case stored == nil || stored.ObservedGeneration != obj.GetGeneration() && !isPackage:
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "NotSeenYet"}
	}
	return *stored
}

// packageReady goes by the build, as no condition is stored for that.
func packageReady(pkg *api.Package) metav1.Condition {
	advice := "See more with: fission pkg info " + pkg.Name
	switch {
	case pkg.Deployable():
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Deployable"}
	case pkg.Status.BuildStatus.InProgress():
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "Building", Message: advice}
	case pkg.Status.BuildStatus == api.BuildFailed:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: "BuildFailed", Message: advice}
	}
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: "NotBuilt", Message: advice}
}
