package driver

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

// Load is all that an instance is loaded with. It is shared, and never changed.
// It travels to agents as JSON. A new field needs omitzero, which keeps the Digest of loads without it.
type Load struct {
	Key Key `json:",omitzero"`
	// Version is the Digest, which is fit for a label. Instances of one version are interchangeable.
	Version string `json:",omitzero"`
	// Function has the spec of the revision that Key names, if it names one.
	Function *api.Function `json:",omitzero"`
	// Environment is nil, and Code empty, for a container function.
	Environment *api.Environment    `json:",omitzero"`
	Code        api.Archive         `json:",omitzero"`
	Secrets     []*corev1.Secret    `json:",omitzero"`
	ConfigMaps  []*corev1.ConfigMap `json:",omitzero"`
	// RequestsPerInstance is the function's requestsPerPod, or else its runtime's.
	RequestsPerInstance int `json:",omitzero"`
	// Autoscaled is set when the function leaves its count of replicas to a HorizontalPodAutoscaler.
	Autoscaled bool `json:",omitzero"`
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
