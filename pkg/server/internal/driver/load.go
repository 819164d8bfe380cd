package driver

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

// Load is all that an instance is loaded with. It is shared, and never changed.
type Load struct {
	Key Key
	// Version is a digest of the function's UID and all that goes into an instance,
	// fit for a label. Two loads of one version make interchangeable instances.
	Version string
	// Function has the spec of the revision that Key names, if it names one.
	Function *api.Function
	// Environment is nil, and Code empty, for a container function.
	Environment *api.Environment
	Code        api.Archive
	Secrets     []*corev1.Secret
	ConfigMaps  []*corev1.ConfigMap
	// RequestsPerInstance is the function's requestsPerPod, or else its runtime's.
	RequestsPerInstance int
	// Autoscaled is set when the function leaves its count of replicas to a HorizontalPodAutoscaler.
	Autoscaled bool
}

// Grace bounds how long an instance may take to drain.
func (l *Load) Grace() time.Duration {
	var seconds int64
	if l.Environment != nil {
		seconds = l.Environment.Spec.TerminationGracePeriod
	} else if period := l.Function.Spec.PodSpec.TerminationGracePeriodSeconds; period != nil {
		seconds = *period
	}
	return max(time.Duration(seconds)*time.Second, l.Function.Spec.Timeout())
}
