package install

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server"
)

func rendered[T any](t *testing.T, options Options, kind, name string) (typed T) {
	t.Helper()
	objects, err := render(options, "")
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(named(objects, kind, name).Object,
			&typed, true)
	}
	if err != nil {
		t.Fatal(err)
	}
	return typed
}

func TestOptionsReachTheObjects(t *testing.T) {
	// The image's name would break out of a text template.
	options := Options{Choices: Choices{Image: "a: b\n#", ImagePullSecret: "pull", RouterReplicas: 3,
		RouterServiceType: corev1.ServiceTypeClusterIP, StorageClass: "fast", StorageSize: "1Ti"}}
	router := rendered[appsv1.Deployment](t, options, kindDeployment, kube.Router)
	if pod := router.Spec.Template.Spec; *router.Spec.Replicas != 3 ||
		pod.Containers[0].Image != options.Image || pod.ImagePullSecrets[0].Name != "pull" {
		t.Errorf("router: %+v", router.Spec)
	}
	service := rendered[corev1.Service](t, options, "Service", kube.Router)
	if service.Spec.Type != corev1.ServiceTypeClusterIP {
		t.Errorf("service: %+v", service.Spec)
	}
	claim := rendered[corev1.PersistentVolumeClaim](t, options, kindClaim, claimName)
	if *claim.Spec.StorageClassName != "fast" || claim.Spec.Resources.Requests.Storage().String() != "1Ti" {
		t.Errorf("claim: %+v", claim.Spec)
	}
}

func TestOnlyWhatPodsReadRestartsThem(t *testing.T) {
	digest := func(choices Choices) string {
		return rendered[appsv1.Deployment](t, Options{Choices: choices},
			kindDeployment, kube.Executor).Spec.Template.Annotations[digestAnnotation]
	}
	if digest(Choices{}) != digest(Choices{RouterReplicas: 2}) {
		t.Error("more routers restart the executor")
	}
	if digest(Choices{}) == digest(Choices{Settings: server.Settings{Limits: server.Limits{Builds: 9}}}) {
		t.Error("a new limit does not reach the executor")
	}
}

func TestOnlyKindServesEveryFunctionInPublic(t *testing.T) {
	for _, kind := range []bool{false, true} {
		var config server.ClusterConfig
		settings := rendered[corev1.ConfigMap](t, Options{Kind: kind}, "ConfigMap", settingsName)
		if err := json.Unmarshal([]byte(settings.Data["config.json"]), &config); err != nil || config.Local != kind {
			t.Errorf("on kind: %v; config: %+v, %v", kind, config, err)
		}
	}
	port := rendered[corev1.Service](t, Options{Kind: true}, "Service", kube.Router).Spec.Ports[0].NodePort
	if port != RouterNodePort {
		t.Errorf("the router's node port is %d", port)
	}
}

func TestAnUpgradeKeepsWhatItDoesNotChoose(t *testing.T) {
	earlier := Choices{
		Image: "old", RouterReplicas: 2, Settings: server.Settings{Limits: server.Limits{Builds: 3, LogBytes: 4}},
	}
	got := Merge(earlier, Choices{Image: "new", Settings: server.Settings{Limits: server.Limits{Builds: 5}}})
	if want := (Choices{
		Image: "new", RouterReplicas: 2, Settings: server.Settings{Limits: server.Limits{Builds: 5, LogBytes: 4}},
	}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestExportHoldsPoliciesAndNoSecret(t *testing.T) {
	var text bytes.Buffer
	if err := Export(&text, Options{}); err != nil {
		t.Fatal(err)
	}
	for kind, want := range map[string]int{"Secret": 0, "NetworkPolicy": 4, kindCRD: 10, kindDeployment: 3} {
		if got := strings.Count(text.String(), "\nkind: "+kind+"\n"); got != want {
			t.Errorf("%d of kind %s, want %d", got, kind, want)
		}
	}
}
