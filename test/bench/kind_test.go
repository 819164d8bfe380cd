package bench

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

func BenchmarkKind(b *testing.B) {
	p := newPlatform(b, local.Kind)
	cluster := must(kube.Load(p.Kubeconfig, ""))
	p.benchmarkCold(b)
	b.Run("Update/node", func(b *testing.B) { p.benchmarkUpdate(b, node) })
	b.Run("GenericPod", func(b *testing.B) {
		p.environment(b, node)
		measure(b, "MiB", func() float64 {
			p.settle(b)
			pod := p.pods(api.RoleGeneric)[0]
			return workingSet(b, pod.Node, "io.kubernetes.pod.name="+pod.Name) / (1 << 20)
		})
	})
	b.Run("Warm/node", func(b *testing.B) { p.benchmarkWarmPod(b, cluster) })
	b.Run("ForeignLogs", func(b *testing.B) { p.benchmarkForeignLogs(b, cluster) })
	b.Run("NewDeployFromZero", func(b *testing.B) {
		p.environment(b, node, "--poolsize", "0")
		compare(b, "ms", func() float64 {
			defer p.deleteFunctions(b)
			url := p.deploy(b, node, "hello", fmt.Sprintf(node.hello, "hello"), "--executortype", "newdeploy",
				"--minscale", "0", "--idletimeout", "1")
			await(b, "the pod that proved it to go", func() bool { return len(p.pods(api.RoleSpecialized)) == 0 })
			return milliseconds(func() { expect(b, url, "hello") })
		}, barePods(b, cluster, 1))
	})
	b.Run("BurstOfPods", func(b *testing.B) {
		p.environment(b, node, firstBurst...)
		compare(b, "ms", p.coldStarts(b, node, burst), barePods(b, cluster, burst))
	})
}

// barePods times pods of the Node image until all run.
func barePods(b *testing.B, cluster *kube.Client, count int) func() float64 {
	image, pods := server.StockImage(api.Node), cluster.Pods()
	list := func() []*corev1.Pod {
		bare, _, err := pods.List(b.Context(), "default", metav1.ListOptions{LabelSelector: "bare"})
		return must(bare, err)
	}
	return func() float64 {
		took := milliseconds(func() {
			watcher := must(pods.Watch(b.Context(), "default", metav1.ListOptions{LabelSelector: "bare"}))
			defer watcher.Stop()
			atOnce(count, func(int) {
				must(pods.Create(b.Context(), &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{
						Namespace: "default", GenerateName: "bare-", Labels: map[string]string{"bare": "true"},
					},
					Spec: corev1.PodSpec{
						TerminationGracePeriodSeconds: new(int64(1)),
						Containers: []corev1.Container{
							{Name: "node", Image: image, Command: []string{"node", "-e", "require('http').createServer().listen(8888)"}},
						},
					},
				}))
			})
			var running []string
			for len(running) < count {
				pod := (<-watcher.ResultChan()).Object.(*corev1.Pod)
				if pod.Status.Phase == corev1.PodRunning && !slices.Contains(running, pod.Name) {
					running = append(running, pod.Name)
				}
			}
		})
		for _, pod := range list() {
			must(pod, pods.Delete(b.Context(), pod.Namespace, pod.Name, metav1.DeleteOptions{}))
		}
		await(b, "the bare pods to go", func() bool { return len(list()) == 0 })
		return took
	}
}
