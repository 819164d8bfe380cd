package pod

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

func environmentOf(t *testing.T, spec string) *api.Environment {
	t.Helper()
	environment := &api.Environment{}
	environment.Namespace, environment.Name = "ns", "env"
	if err := yaml.UnmarshalStrict([]byte(spec), &environment.Spec); err != nil {
		t.Fatal(err)
	}
	return environment
}

func functionOf(t *testing.T, executor api.ExecutorType, spec string) *api.Function {
	t.Helper()
	function := &api.Function{}
	function.Namespace, function.Name = "ns", "fn"
	if err := yaml.UnmarshalStrict([]byte(spec), &function.Spec); err != nil {
		t.Fatal(err)
	}
	function.Spec.InvokeStrategy.ExecutionStrategy.ExecutorType = executor
	return function
}

func TestAnUpgradeReplacesGenericPodsOnly(t *testing.T) {
	environment := environmentOf(t, `{runtime: {builtin: node}, resources: {limits: {cpu: 1, memory: 1Gi}}}`)
	load := replicaLoad(t)
	old, upgraded := templates{image: podspec.Image{Name: "old"}}, templates{image: podspec.Image{Name: "new"}}
	if !reflect.DeepEqual(old.pool(environment, time.Hour), old.pool(environment, time.Hour)) {
		t.Error("a restart changes the pool")
	}
	if sameInputs(new(old.pool(environment, time.Hour)), new(upgraded.pool(environment, time.Hour))) {
		t.Error("generic pods keep the old agent")
	}
	inputs := old.replica(load).Annotations[inputsAnnotation]
	const firstRelease = "7c6e31ca68883b0e939ed5ac"
	if upgraded.replica(load).Annotations[inputsAnnotation] != inputs || inputs != firstRelease {
		t.Errorf("an upgrade rolls replicas: their inputs are %s", inputs)
	}
	load.Version = "2"
	if old.replica(load).Annotations[inputsAnnotation] == inputs {
		t.Error("a new version rolls nothing")
	}
}

func TestAReplicaOutlivesItsRequests(t *testing.T) {
	environment := environmentOf(t, `
terminationGracePeriod: 5
resources: {requests: {cpu: 100m, memory: 64Mi}}
runtime: {image: foreign, podspec: {terminationGracePeriodSeconds: 7, containers: [{name: proxy, image: envoy}]}}`)
	function := functionOf(t, api.NewDeploy, `{functionTimeout: 900, resources: {requests: {cpu: 200m, memory: "0"}}}`)
	pod := templates{}.replica(&driver.Load{Environment: environment, Function: function}).Spec
	if grace := *pod.TerminationGracePeriodSeconds; grace != 900 {
		t.Errorf("the grace period is %d", grace)
	}
	for _, container := range pod.Containers {
		if hasPreStop(&container) == (container.Name == sidecarName) {
			t.Errorf("%s has the hooks %v", container.Name, container.Lifecycle)
		}
	}
	if requests := pod.Containers[0].Resources.Requests; requests.Cpu().String() != "200m" ||
		requests.Memory().String() != "64Mi" {
		t.Errorf("the requests are %v", requests)
	}
}

func TestATemplateNamesASecretAndNeverHoldsIt(t *testing.T) {
	load := replicaLoad(t)
	load.Function = functionOf(t, api.NewDeploy,
		`env: [{name: A, value: s3cret, valueFrom: {secretKeyRef: {name: db, key: password}}}]`)
	for runtime, named := range map[string]bool{`builtin: node`: false, `image: foreign`: true} {
		load.Environment = environmentOf(t, `runtime: {`+runtime+`}`)
		text, _ := yaml.Marshal(templates{}.replica(load))
		if strings.Contains(string(text), "s3cret") || strings.Contains(string(text), "key: password") != named {
			t.Errorf("with %s, the template is:\n%s", runtime, text)
		}
	}
}

func TestEveryOwnerHasAValidNameOfItsOwn(t *testing.T) {
	names := rapid.StringMatching(`[a0]([a-]{0,61}[ab])?(@[1-9][0-9]{0,5})?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := replicaOwner(driver.Key{Name: names.Draw(t, "a")}), replicaOwner(driver.Key{Name: names.Draw(t, "b")})
		meta := objectMeta(a, "")
		if problems := validation.IsDNS1035Label(meta.Name); len(problems) > 0 || a != b && meta.Name == objectName(b) {
			t.Errorf("%s: %v", meta.Name, problems)
		}
		if found, _ := ownerOf(&meta); found != a {
			t.Errorf("its owner is %v", found)
		}
	})
}

func TestPolicy(t *testing.T) {
	builtin := environmentOf(t, `runtime: {builtin: node}`)
	foreign := environmentOf(t, `runtime: {image: fission/node-env}`)
	const variables, cpu = `env: [{name: A}]`, `InvokeStrategy: {ExecutionStrategy: {TargetCPUPercent: 50}}`
	for _, c := range []struct {
		obj              api.Object
		environment      *api.Environment
		warning, refusal string
	}{
		{obj: foreign},
		{obj: environmentOf(t, `{runtime: {builtin: go}, allowAccessToExternalNetwork: true}`), warning: "Istio"},
		{obj: environmentOf(t, `runtime: {builtin: go, container: {command: [x]}}`), warning: "command"},
		{obj: environmentOf(t, `runtime: {image: x, container: {lifecycle: {preStop: {}}}}`), warning: "preStop"},
		{obj: environmentOf(t, `runtime: {image: x, podspec: {containers: [{name: typo}]}}`), refusal: `name it "env"`},
		{obj: functionOf(t, api.PoolManager, variables), environment: builtin},
		{obj: functionOf(t, api.PoolManager, variables), environment: foreign, refusal: "newdeploy"},
		{
			obj: functionOf(t, api.PoolManager, `envFrom: [{secretRef: {name: a}}]`), environment: foreign, refusal: "newdeploy",
		},
		{obj: functionOf(t, api.NewDeploy, variables), environment: foreign},
		{obj: functionOf(t, api.NewDeploy, `podspec: {containers: []}`), warning: "podspec"},
		{obj: functionOf(t, api.PoolManager, `resources: {limits: {cpu: 1}}`), warning: "resources"},
		{obj: functionOf(t, api.PoolManager, cpu), warning: "CPU target"},
		{obj: functionOf(t, api.NewDeploy, cpu), environment: builtin, warning: "--mincpu"},
		{obj: functionOf(t, api.Container, `podspec: {containers: [{image: x, ports: [{containerPort: 18888}]}]}`),
			refusal: "18888"},
	} {
		warnings, err := Policy{}.Admit(c.obj, c.environment)
		warned := strings.Join(warnings, "\n")
		if (warned == "") != (c.warning == "") || !strings.Contains(warned, c.warning) ||
			(err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("got %q and %v, want %q and %q", warned, err, c.warning, c.refusal)
		}
	}
}
