// Package workload has the types that drivers and agents share.
package workload

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
)

// Key names an environment, or a function. A function's Name is an api.Target: "hello" or "hello@3".
type Key = types.NamespacedName

// OpenArchive returns the path of a local file with an archive's content, checked against
// its checksum. The file must not be changed.
type OpenArchive func(ctx context.Context, archive api.Archive) (path string, err error)

// Logs receives functions' output. It may block, and lines may reach it twice.
type Logs func(lines []api.LogLine)

// Load is all that an instance is loaded with. It is shared, and never changed.
// It travels to agents as JSON. A new field needs omitzero, which keeps the Digest of loads without it.
type Load struct {
	Key Key `json:",omitzero"`
	// Version is the Digest, which is fit for a label. Instances of one version are interchangeable.
	Version string `json:",omitzero"`
	// Function has the spec of the revision that Key names, if it names one.
	Function *api.Function `json:",omitzero"`
	// Environment is nil, and Code empty, for a container function.
	Environment *api.Environment `json:",omitzero"`
	Code        api.Archive      `json:",omitzero"`
	// Directory is the package's.
	Directory  string              `json:",omitzero"`
	Secrets    []*corev1.Secret    `json:",omitzero"`
	ConfigMaps []*corev1.ConfigMap `json:",omitzero"`
	// RequestsPerInstance is the function's requestsPerPod, or else its runtime's.
	RequestsPerInstance int `json:",omitzero"`
	// Autoscaled is set when the function leaves its count of replicas to a HorizontalPodAutoscaler.
	Autoscaled bool `json:",omitzero"`
	// Saved is set if "fission dev" made this version, so that another with the same dependencies is likely to follow.
	Saved bool `json:",omitzero"`
	// Task is set for an instance that runs the function's Command and serves no requests. It has the Version of
	// those that do. TaskKey is what the executor controls it with.
	Task    Task   `json:",omitzero"`
	TaskKey string `json:",omitzero"`
	// State is set for a function with keyed state. It follows from the rest, so it is added after the Version.
	State *StateAccess `json:",omitzero"`
}

// Grace bounds how long an instance may take to drain.
func (l *Load) Grace() time.Duration {
	var seconds int64
	if l.Environment != nil {
		seconds = l.Environment.Spec.TerminationGracePeriod
	} else if pod := l.Function.Spec.PodSpec; pod != nil && pod.TerminationGracePeriodSeconds != nil {
		seconds = *pod.TerminationGracePeriodSeconds
	}
	return max(time.Duration(seconds)*time.Second, l.Function.Spec.Timeout())
}
