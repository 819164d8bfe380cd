package install

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server"
)

func TestBadChoicesOfSharedStorageAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Choices){
		"<nil>":                         func(*Choices) {},
		"for an installation with --ha": func(c *Choices) { c.HA = false },
		"--nats nats://":                func(c *Choices) { c.NATS = "" },
		"two routers":                   func(c *Choices) { c.RouterReplicas = 1 },
		"write --archives":              func(c *Choices) { c.Archives = "https://s3.example.com/bucket" },
		"keys belong in --s3-secret":    func(c *Choices) { c.S3Endpoint = "https://id:key@s3.example.com" },
		"write --s3-endpoint":           func(c *Choices) { c.S3Endpoint = "s3.example.com" },
		"belong in --nats-secret":       func(c *Choices) { c.NATS = "nats://a:4222,nats://user:password@b:4222" },
	} {
		choices := Choices{HA: true, SharedStorage: server.SharedStorage{
			Archives: "s3://bucket/a/b", S3Endpoint: "http://s3:8333/", NATS: "nats://a:4222, tls://b:4222",
		}}
		change(&choices)
		if got := fmt.Sprint(choices.Validate()); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOpenShiftGetsNoUserOrGroup(t *testing.T) {
	for _, openShift := range []bool{false, true} {
		var manifests strings.Builder
		if err := Export(&manifests, Options{Choices: Choices{OpenShift: openShift}}); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(manifests.String(), "65532") == openShift {
			t.Errorf("with OpenShift %v, the manifests name the user: %[1]v", openShift)
		}
	}
}

func TestWhatWeCannotChangeInAClusterIsNamed(t *testing.T) {
	node := func(architecture, runtime string) *corev1.Node {
		return &corev1.Node{Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{Architecture: architecture, ContainerRuntimeVersion: runtime},
		}}
	}
	plain := node("amd64", "containerd://2.1")
	if cautions := cautionsFor(Options{Choices: Choices{HA: true}}, []*corev1.Node{plain, plain}); cautions != nil {
		t.Errorf("a plain cluster gets %v", cautions)
	}
	said := errors.Join(cautionsFor(Options{Architecture: "amd64"}, []*corev1.Node{plain, node("arm64", "cri-o://1")})...)
	for _, want := range []string{"install --ha", "only those with amd64", "CRI-O"} {
		if !strings.Contains(fmt.Sprint(said), want) {
			t.Errorf("%q is missing from:\n%v", want, said)
		}
	}
}
