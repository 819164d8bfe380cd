package install

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server"
)

func TestAnUpgradeKeepsTheTypeOfItsService(t *testing.T) {
	for _, test := range []struct {
		remembered     Choices
		existing, want corev1.ServiceType
	}{
		{Choices{}, "", corev1.ServiceTypeClusterIP},
		{Choices{Image: "released"}, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeLoadBalancer},
		{Choices{Image: "released"}, corev1.ServiceTypeNodePort, corev1.ServiceTypeNodePort},
		{Choices{Image: "uninstalled"}, "", corev1.ServiceTypeLoadBalancer},
		{Choices{Image: "uninstalled", RouterServiceType: corev1.ServiceTypeClusterIP}, "", corev1.ServiceTypeClusterIP},
	} {
		client := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if test.existing == "" {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Service", "spec": {"type": %q}}`, test.existing)
		}))
		options := Options{Choices: test.remembered}
		if err := KeepServiceType(t.Context(), client, &options); err != nil || options.ServiceType() != test.want {
			t.Errorf("%q beside a Service of type %q gives %q, %v",
				test.remembered.Image, test.existing, options.ServiceType(), err)
		}
	}
}

func TestOutsidersReachTheRoutersByDefaultOnlyWithHTTPS(t *testing.T) {
	for _, test := range []struct {
		https        bool
		chosen, want corev1.ServiceType
		ports        int
	}{
		{false, "", corev1.ServiceTypeClusterIP, 1},
		{true, "", corev1.ServiceTypeLoadBalancer, 2},
		{false, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeLoadBalancer, 1},
		{true, corev1.ServiceTypeClusterIP, corev1.ServiceTypeClusterIP, 2},
	} {
		options := Options{Choices: Choices{RouterServiceType: test.chosen}}
		options.HTTPS.On = test.https
		service := rendered[corev1.Service](t, options, "Service", kube.Router).Spec
		if service.Type != test.want || len(service.Ports) != test.ports {
			t.Errorf("%+v gives %+v", test, service)
		}
		settings := rendered[corev1.ConfigMap](t, options, "ConfigMap", settingsName).Data
		var remembered Options
		if err := json.Unmarshal([]byte(settings[optionsKey]), &remembered); remembered.RouterServiceType != test.want {
			t.Errorf("%+v is remembered as %q, %v", test, remembered.RouterServiceType, err)
		}
		var config server.ClusterConfig
		err := json.Unmarshal([]byte(settings["config.json"]), &config)
		if config.Exposed == (test.want == corev1.ServiceTypeClusterIP) || test.https != (config.HTTPS.Port == 443) {
			t.Errorf("%+v gives the settings %+v, %v", test, config.Settings, err)
		}
	}
}
