package podspec

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMerge(t *testing.T) {
	base := parse[corev1.PodSpec](t, `
containers:
- {name: node, image: stock, args: [a, b], env: [{name: A, value: ours}, {name: B, value: ours}],
   volumeMounts: [{name: code, mountPath: /userfunc}]}
volumes: [{name: code, emptyDir: {}}]`)
	container := parse[corev1.Container](t,
		`{name: "", args: [c], env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}`)
	spec := parse[corev1.PodSpec](t, `
containers:
- {name: proxy, image: envoy}
- {name: node, resources: {limits: {memory: 1Gi}}, volumeMounts: [{name: code, mountPath: /again}]}
volumes: [{name: code, hostPath: {path: /code}}]
imagePullSecrets: [{}]
nodeSelector: {disk: ssd}`)
	want := parse[corev1.PodSpec](t, `
containers:
- name: node
  image: stock
  args: [c]
  env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, value: ours}]
  resources: {limits: {memory: 1Gi}}
  volumeMounts: [{name: code, mountPath: /userfunc}, {name: code, mountPath: /again}]
- {name: proxy, image: envoy}
volumes: [{name: code, hostPath: {path: /code}}]
imagePullSecrets: []
nodeSelector: {disk: ssd}`)
	before := base.DeepCopy()
	if diff := cmp.Diff(*want, Merge(*base, container, spec)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(*before, Merge(*base, &corev1.Container{}, &corev1.PodSpec{})); diff != "" {
		t.Errorf("empty settings, or the merge before, changed the pod: %s", diff)
	}
}

func TestRestrictYieldsToTheUser(t *testing.T) {
	const rest = `allowPrivilegeEscalation: false, runAsNonRoot: true, runAsGroup: 65532,
seccompProfile: {type: RuntimeDefault}`
	for pod, want := range map[string]string{
		`containers: [{}]`: `{runAsUser: 65532, capabilities: {drop: [ALL]}, ` + rest + `}`,
		`{securityContext: {runAsUser: 7}, containers: [{securityContext: {capabilities: {add: [NET_RAW]}}}]}`: `
{capabilities: {add: [NET_RAW], drop: [ALL]}, ` + rest + `}`,

		`{securityContext: {runAsUser: 0}, containers: [{}]}`: `{}`,
		`containers: [{securityContext: {privileged: true}}]`: `{privileged: true}`,
	} {
		spec := parse[corev1.PodSpec](t, pod)
		Restrict(spec, &spec.Containers[0])
		if diff := cmp.Diff(parse[corev1.SecurityContext](t, want), spec.Containers[0].SecurityContext); diff != "" {
			t.Errorf("%s: %s", pod, diff)
		}
	}
}

func TestStuck(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 3, 0, time.UTC)
	for _, c := range []struct {
		status, want string
		waited       bool
	}{
		{status: `containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}]`},
		{status: `initContainerStatuses: [{name: i, state: {terminated: {exitCode: 0}}}]`},
		{status: `containerStatuses: [{name: c, image: nope, state: {waiting: {reason: ErrImagePull}}}]`,
			want: `cannot pull the image "nope"`},
		{status: `containerStatuses: [{name: c, state: {waiting: {reason: CreateContainerConfigError, message: no secret}}}]`,
			want: "no secret"},
		{status: `containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}},
  lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]`,
			want: "out of memory (its limit is 64Mi"},
		{status: `containerStatuses: [{name: c, restartCount: 1, state: {terminated: {exitCode: 3, message: boom}}}]`,
			want: "status 3\nboom"},
		{status: `{phase: Failed, reason: Evicted, message: disk full}`, want: "Evicted: disk full"},
		{status: `conditions: [{type: PodScheduled, reason: Unschedulable, message: Insufficient cpu,
  lastTransitionTime: "2026-01-01T00:00:00Z"}]`,
			want: "Insufficient cpu", waited: true},
		{status: `conditions: [{type: PodScheduled, reason: Unschedulable, message: Insufficient cpu,
  lastTransitionTime: "2025-12-31T23:59:00Z"}]`,
			want: "Insufficient cpu"},
	} {
		pod := parse[corev1.Pod](t, `spec: {containers: [{name: c, resources: {limits: {memory: 64Mi}}}]}`)
		pod.Status = *parse[corev1.PodStatus](t, c.status)
		trouble := Stuck(pod)
		if (trouble == nil) != (c.want == "") || trouble != nil &&
			(!strings.Contains(trouble.Error(), c.want) || trouble.Remaining(now) > 0 != c.waited) {
			t.Errorf("%s: got %#v, want %q, waited for: %v", c.status, trouble, c.want, c.waited)
		}
	}
}
