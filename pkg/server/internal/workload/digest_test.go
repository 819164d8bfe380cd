package workload

import (
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

func sampleLoad(t *testing.T, function, environment string, code api.Archive) *Load {
	t.Helper()
	load := &Load{Key: Key{Namespace: "default", Name: "hello"}, Function: &api.Function{}, Code: code}
	load.Function.ObjectMeta = metav1.ObjectMeta{Namespace: "default", Name: "hello", UID: "uid-1"}
	if err := yaml.UnmarshalStrict([]byte(function), &load.Function.Spec); err != nil {
		t.Fatal(err)
	}
	api.Default(load.Function)
	if environment != "" {
		load.Environment = &api.Environment{}
		if err := yaml.UnmarshalStrict([]byte(environment), &load.Environment.Spec); err != nil {
			t.Fatal(err)
		}
	}
	for _, secret := range load.Function.Spec.Secrets {
		load.Secrets = append(load.Secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: secret.Name}, Data: map[string][]byte{"key": []byte("value")},
		})
	}
	for _, configMap := range load.Function.Spec.ConfigMaps {
		load.ConfigMaps = append(load.ConfigMaps, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: configMap.Name}, Data: map[string]string{"key": "value"},
		})
	}
	load.RequestsPerInstance = 7
	return load
}

// The first release computed these digests. An upgrade adopts its instances by them.
func TestDigestsOfTheFirstReleaseAreUnchanged(t *testing.T) {
	for _, test := range []struct {
		function, environment string
		code                  api.Archive
		want                  string
	}{
		{
			`{environment: {name: node}, package: {packageref: {name: code}}}`,
			`{version: 3, runtime: {builtin: node}, poolsize: 3, poolGrows: true}`,
			api.LiteralArchive([]byte("code")), "d17621ac64244afde472b378",
		},
		{
			`{environment: {name: ruby}, package: {packageref: {name: code, resourceversion: "4"}, functionName: main},
			secrets: [{name: a}, {name: b}], configmaps: [{name: c}], env: [{name: MODE, value: "<live>"}],
			resources: {limits: {cpu: 100m}}, functionTimeout: 90, idletimeout: 5, concurrency: 4, retainPods: 1,
			requestsPerPod: 1, onceOnly: true}`,
			`{version: 2, runtime: {image: ruby}, builder: {image: builder}, terminationGracePeriod: 200}`,
			api.Archive{Type: "url", URL: "https://example.com/code.rb", Filename: "code.rb"}, "0c4145446790a6afc7c94dc0",
		},
		{
			`{podspec: {containers: [{name: c, image: nginx, ports: [{containerPort: 80}]}]}, InvokeStrategy:
			{ExecutionStrategy: {ExecutorType: container, MinScale: 1, MaxScale: 3, TargetCPUPercent: 50}}}`,
			"", api.Archive{}, "6ca1fa9e568f4943443ce28b",
		},
	} {
		if got := sampleLoad(t, test.function, test.environment, test.code).Digest(); got != test.want {
			t.Errorf("the digest is %s, want %s, for %s", got, test.want, test.function)
		}
	}
}

// fill gives a value something other than its zero.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString("other")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int32, reflect.Int64:
		value.SetInt(1000)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	case reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.Zero(value.Type().Key()), reflect.Zero(value.Type().Elem()))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		if first := value.Index(0); first.Kind() == reflect.Pointer {
			fill(first)
		}
	case reflect.Struct:
		for _, field := range value.Fields() {
			fill(field)
		}
	}
}

func TestEveryFieldChangesTheDigestUnlessItOnlyScales(t *testing.T) {
	check := func(part func(*Load) any, ignored ...string) {
		for field := range reflect.TypeOf(part(sampleLoad(t, "{}", "{}", api.Archive{}))).Elem().Fields() {
			load := sampleLoad(t, "{}", "{version: 3}", api.Archive{})
			before := load.Digest()
			fill(reflect.ValueOf(part(load)).Elem().FieldByIndex(field.Index))
			if changed := load.Digest() != before; changed == slices.Contains(ignored, field.Name) {
				t.Errorf("%s changes the digest: %t", field.Name, changed)
			}
		}
	}
	check(func(l *Load) any { return l }, "Version", "RequestsPerInstance", "Autoscaled", "Saved")
	// Secrets and configmaps count by their content, which is in the Load.
	check(func(l *Load) any { return &l.Function.Spec },
		"IdleTimeout", "Concurrency", "RetainPods", "Async", "Streaming", "Tool", "Check", "Secrets", "ConfigMaps")
}
