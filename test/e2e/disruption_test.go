package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

func (c *cluster) componentPods(tb testing.TB, component string) []*corev1.Pod {
	tb.Helper()
	pods, _, err := c.kubernetes(tb).Pods().List(context.Background(), kube.Namespace, metav1.ListOptions{
		LabelSelector: kube.ComponentLabel + "=" + component,
	})
	if err != nil {
		tb.Fatal(err)
	}
	return pods
}

// deleteComponent deletes one pod of a component, as an operator or a drain would.
func (c *cluster) deleteComponent(tb testing.TB, component string) (gone string) {
	tb.Helper()
	pod := c.componentPods(tb, component)[0]
	must(tb, c.kubernetes(tb).Pods().Delete(context.Background(), kube.Namespace, pod.Name, metav1.DeleteOptions{}))
	return pod.Status.ContainerStatuses[0].ContainerID
}

// kill sends SIGKILL to a pod's first container, which the kubelet then starts again.
func kill(tb testing.TB, pod *corev1.Pod) (gone string) {
	tb.Helper()
	gone = pod.Status.ContainerStatuses[0].ContainerID
	docker(tb, "exec", pod.Spec.NodeName, "crictl", "stop", "--timeout", "0", strings.TrimPrefix(gone, "containerd://"))
	return gone
}

// awaitReady waits until every pod of a component is ready, in another container than the one that is gone.
func (c *cluster) awaitReady(tb testing.TB, component, gone string) {
	tb.Helper()
	eventually(tb, func() error {
		pods := c.componentPods(tb, component)
		unready := func(pod *corev1.Pod) bool {
			containers := pod.Status.ContainerStatuses
			return len(containers) == 0 || !containers[0].Ready || containers[0].ContainerID == gone
		}
		if len(pods) == 0 || slices.ContainsFunc(pods, unready) {
			return fmt.Errorf("the %s is not ready again", component)
		}
		_, err := c.client(tb).Live(context.Background(), c.namespace)
		return err
	})
}

// warmPair deploys a function of each executor type that takes code, and probes both.
// Finish fails unless every request was answered, each function's by one and the same process.
func warmPair(t *testing.T, c *cluster, flags ...string) (finish func()) {
	source := writeFile(t, "fn.js", sleeper)
	c.createNodeEnvironment(t)
	create := append([]string{"fn", "create", "--env", "node", "--code", source}, flags...)
	c.run(t, slices.Concat(create, []string{"pooled"})...)
	c.run(t, slices.Concat(create, []string{"deployed", "--executortype", "newdeploy"})...)
	loads := map[string]*prober{
		"pooled": probe(t, c.functionURL("pooled")), "deployed": probe(t, c.functionURL("deployed")),
	}
	return func() {
		for name, load := range loads {
			if answers := load.finish(t); len(answers) != 1 {
				t.Errorf("%s did not stay in its warm pod: %v", name, answers)
			}
			c.awaitInstances(t, name, 1)
		}
	}
}

func TestKindRestartsOfEachComponentLoseNoRequest(t *testing.T) {
	c := kind.exclusive(t)
	finish := warmPair(t, c)
	for i, end := range []func(component string) string{
		func(component string) string { return c.deleteComponent(t, component) },
		func(component string) string { return kill(t, c.componentPods(t, component)[0]) },
	} {
		cold := fmt.Sprint("cold", i)
		c.run(t, "fn", "create", cold, "--env", "node", "--code", writeFile(t, "fn.js", sleeper))
		c.makeCold(t, cold)
		gone := end(kube.Executor)
		c.call(t, cold, "0")
		c.awaitReady(t, kube.Executor, gone)
		c.awaitInstances(t, cold, 1)
		c.awaitReady(t, kube.Controller, end(kube.Controller))
	}
	if len(c.componentPods(t, kube.Router)) != 2 {
		t.Fatal("the shared cluster must have two routers")
	}
	c.awaitReady(t, kube.Router, c.deleteComponent(t, kube.Router))
	finish()
}

func TestKindAKilledRouterFailsOnlyItsOwnConnections(t *testing.T) {
	c := kind.exclusive(t)
	c.createNodeEnvironment(t)
	c.run(t, "fn", "create", "warm", "--env", "node", "--code", writeFile(t, "fn.js", sleeper))
	load := probe(t, c.functionURL("warm"))
	c.awaitReady(t, kube.Router, kill(t, c.componentPods(t, kube.Router)[0]))
	load.flow(t)
	load.stop()
	t.Logf("%d requests, %d failed", load.answered.Load(), len(load.failures))
	for _, failure := range load.failures {
		// An answer with a bad status would have come from a router that lives.
		if _, unanswered := errors.AsType[*url.Error](failure); !unanswered && !errors.Is(failure, io.ErrUnexpectedEOF) {
			t.Error(failure)
		}
	}
	after := probe(t, c.functionURL("warm")).finish(t)
	if !slices.Equal(slices.Collect(maps.Keys(load.answers)), slices.Collect(maps.Keys(after))) || len(after) != 1 {
		t.Errorf("the function did not stay in its warm pod: %v, then %v", load.answers, after)
	}
}

func TestKindWarmTrafficOutlastsTheAPIServer(t *testing.T) {
	c := kind.exclusive(t)
	finish := warmPair(t, c)
	pods := c.kubernetes(t).Pods()
	servers, _, err := pods.List(t.Context(), metav1.NamespaceSystem,
		metav1.ListOptions{LabelSelector: "component=kube-apiserver"})
	if err != nil {
		t.Fatal(err)
	}
	kill(t, servers[0])
	eventually(t, func() error {
		_, err := c.try("fn", "update", "pooled", "--idletimeout", "300")
		return err
	})
	finish()
}

func TestKindAnUpgradeLosesNoRequestAndKeepsWarmPods(t *testing.T) {
	c := kind.exclusive(t)
	finish := warmPair(t, c)
	program, err := os.ReadFile(c.program)
	if err != nil {
		t.Fatal(err)
	}
	// Bytes after its end make another release of a program.
	newer := *c
	newer.program = filepath.Join(t.TempDir(), "fission")
	if err := os.WriteFile(newer.program, append(program, "newer"...), 0o755); err != nil {
		t.Fatal(err)
	}
	before := c.componentPods(t, kube.Router)[0].Spec.Containers[0].Image
	if err := newer.up(); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() error {
		if slices.ContainsFunc(c.componentPods(t, kube.Router),
			func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == before }) {
			return fmt.Errorf("a router still runs %s", before)
		}
		return nil
	})
	finish()
}
