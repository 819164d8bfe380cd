package buildpod

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

func TestAGoBuilderGetsTheProxyNewerToolchainsAndTheRuntimesGlibc(t *testing.T) {
	environment := &api.Environment{}
	environment.Spec.Runtime.Builtin = api.Go
	describe := func() (image string, variables map[string]string) {
		container := template(environment, Config{Variables: []string{"HTTPS_PROXY=http://a:$b@proxy"}}).Spec.Containers[0]
		variables = map[string]string{}
		for _, variable := range container.Env {
			variables[variable.Name] = variable.Value
		}
		return container.Image, variables
	}
	if image, variables := describe(); image != "docker.io/library/golang:1.26" || variables["GOTOOLCHAIN"] != "auto" ||
		variables["HTTPS_PROXY"] != "http://a:$$b@proxy" {
		t.Errorf("it runs %s with %v", image, variables)
	}
	environment.Spec.Builder.Container = &corev1.Container{
		Env: []corev1.EnvVar{{Name: "CGO_ENABLED", Value: "1"}, {Name: "GOTOOLCHAIN", Value: "local"}},
	}
	if image, variables := describe(); image != "docker.io/library/golang:1.26-bookworm" ||
		variables["GOTOOLCHAIN"] != "local" {
		t.Errorf("with its user's variables, it runs %s with %v", image, variables)
	}
}
