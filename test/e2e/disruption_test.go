package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

func (c *cluster) pods(tb testing.TB) kube.Resource[*corev1.Pod] {
	tb.Helper()
	client, err := kube.Load(c.kubeconfig, "")
	if err != nil {
		tb.Fatal(err)
	}
	return client.Pods()
}

func (c *cluster) componentPods(tb testing.TB, component string) []*corev1.Pod {
	tb.Helper()
	pods, _, err := c.pods(tb).List(context.Background(), kube.Namespace, metav1.ListOptions{LabelSelector: kube.ComponentLabel + "=" + component})
	if err != nil {
		tb.Fatal(err)
	}
	return pods
}

// replace deletes one pod of a component, runs meanwhile, and waits until the component is whole again.
func (c *cluster) replace(tb testing.TB, component string, options metav1.DeleteOptions, meanwhile func()) {
	tb.Helper()
	before := c.componentPods(tb, component)
	if err := c.pods(tb).Delete(context.Background(), kube.Namespace, before[0].Name, options); err != nil {
		tb.Fatal(err)
	}
	meanwhile()
	eventually(tb, func() error {
		pods := c.componentPods(tb, component)
		unfit := func(pod *corev1.Pod) bool {
			return pod.UID == before[0].UID || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready
		}
		if len(pods) != len(before) || slices.ContainsFunc(pods, unfit) {
			return fmt.Errorf("the %s is not whole again", component)
		}
		_, err := c.client(tb).Live(context.Background(), c.namespace)
		return err
	})
}

// warmPair deploys a function of each executor type that takes code, and probes both.
// Finish fails unless every request was answered, each function's by one and the same process.
func warmPair(t *testing.T, c *cluster) (finish func()) {
	source := writeFile(t, "fn.js", sleeper)
	c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "1")
	c.run(t, "fn", "create", "pooled", "--env", "node", "--code", source)
	c.run(t, "fn", "create", "deployed", "--env", "node", "--code", source, "--executortype", "newdeploy")
	loads := map[string]*prober{"pooled": probe(t, c.functionURL("pooled")), "deployed": probe(t, c.functionURL("deployed"))}
	return func() {
		for name, load := range loads {
			if answers := load.finish(t); len(answers) != 1 {
				t.Errorf("%s did not stay in its warm pod: %v", name, answers)
			}
			c.awaitInstances(t, name, 1)
		}
	}
}

func TestKindS4RestartsOfEachComponentLoseNoRequest(t *testing.T) {
	c := kind.shared(t)
	finish := warmPair(t, c)
	graceful, outright := metav1.DeleteOptions{}, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	for i, options := range []metav1.DeleteOptions{graceful, outright} {
		cold := fmt.Sprint("cold", i)
		c.run(t, "fn", "create", cold, "--env", "node", "--code", writeFile(t, "fn.js", sleeper))
		c.replace(t, kube.Executor, options, func() { c.call(t, cold, "0") })
		c.awaitInstances(t, cold, 1)
		c.replace(t, kube.Controller, options, func() {})
	}
	if len(c.componentPods(t, kube.Router)) != 2 {
		t.Fatal("the shared cluster must have two routers")
	}
	c.replace(t, kube.Router, graceful, func() {})
	finish()
}

func TestKindS5AnUpgradeLosesNoRequestAndKeepsWarmPods(t *testing.T) {
	c := kind.shared(t)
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
		if slices.ContainsFunc(c.componentPods(t, kube.Router), func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == before }) {
			return fmt.Errorf("a router still runs %s", before)
		}
		return nil
	})
	finish()
}
