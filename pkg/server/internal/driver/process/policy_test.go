package process

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
)

func environment(spec api.EnvironmentSpec) *api.Environment {
	return &api.Environment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "main"}, Spec: spec}
}

func TestAdmit(t *testing.T) {
	prereq.Programs(t, "node")
	node := api.Runtime{Builtin: api.Node}
	jvm := environment(api.EnvironmentSpec{Runtime: api.Runtime{Image: "fission/jvm-env"}})
	function := func(strategy api.ExecutionStrategy) *api.Function {
		return &api.Function{Spec: api.FunctionSpec{InvokeStrategy: api.InvokeStrategy{ExecutionStrategy: strategy}}}
	}
	memory := corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("1Gi")}}
	for _, c := range []struct {
		name             string
		obj              api.Object
		environment      *api.Environment
		warning, refusal string
	}{
		{name: "built in", obj: environment(api.EnvironmentSpec{Runtime: node})},
		{name: "the empty values of generated files", obj: environment(api.EnvironmentSpec{
			Runtime: api.Runtime{Builtin: api.Node, PodSpec: &corev1.PodSpec{Containers: []corev1.Container{}},
				Container: &corev1.Container{Env: []corev1.EnvVar{{Name: "A"}}}},
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{}},
		})},
		{name: "well-known image", obj: environment(api.EnvironmentSpec{
			Runtime: api.Runtime{Image: "fission/node-env"}, Builder: api.Builder{Image: "fission/node-builder"},
		}), warning: "built-in node runtime"},
		{name: "other image", obj: jvm, warning: "cannot run the image fission/jvm-env"},
		{name: "resources", obj: environment(api.EnvironmentSpec{Runtime: node, Resources: memory}), warning: "resources"},
		{name: "podspec", obj: environment(api.EnvironmentSpec{
			Runtime: api.Runtime{Builtin: api.Node, PodSpec: &corev1.PodSpec{NodeName: "a"}},
		}), warning: "podspec"},
		{name: "Istio", obj: environment(api.EnvironmentSpec{Runtime: node, AllowAccessToExternalNetwork: true}),
			warning: "Istio"},
		{name: "huge pool", obj: environment(api.EnvironmentSpec{Version: 3, Runtime: node, Poolsize: 1000}),
			warning: "at most 32"},
		{name: "function without its environment", obj: function(api.ExecutionStrategy{})},
		{name: "function on another image", obj: function(api.ExecutionStrategy{}),
			environment: jvm, refusal: "--driver kind"},
		{name: "container", obj: function(api.ExecutionStrategy{ExecutorType: api.Container}), refusal: "--driver kind"},
		{name: "CPU target", obj: function(api.ExecutionStrategy{ExecutorType: api.NewDeploy, TargetCPUPercent: 80}),
			warning: "CPU target"},
		{name: "Ingress", obj: &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{CreateIngress: true}}, warning: "createingress"},
		{name: "watch", obj: &api.KubernetesWatchTrigger{}, warning: "never fires"},
	} {
		warnings, err := Policy{}.Admit(c.obj, c.environment)
		if len(warnings) != min(len(c.warning), 1) || !strings.Contains(fmt.Sprint(warnings), c.warning) ||
			(err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %q and %v, want %q and %q", c.name, warnings, err, c.warning, c.refusal)
		}
	}
}

func TestAMissingInterpreterIsRefused(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := Policy{}.Admit(environment(api.EnvironmentSpec{Runtime: api.Runtime{Builtin: api.Python}}), nil)
	if err == nil || !strings.Contains(err.Error(), "python3 is not on the server's PATH; install it") {
		t.Errorf("got %v", err)
	}
}
