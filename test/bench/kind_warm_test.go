package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// wrkOn starts a command line that sends load from a node, which alone can reach a pod directly.
func wrkOn(b *testing.B, node string) []string {
	pid := strings.TrimSpace(string(printed(b, "docker", "inspect", "--format", "{{.State.Pid}}", node)))
	return []string{"nsenter", "--net", "--target", pid, "wrk"}
}

func routerInCluster(b *testing.B, cluster *kube.Client) (url string) {
	return "http://" + must(cluster.Services().Get(b.Context(), kube.Namespace, kube.Router)).Spec.ClusterIP
}

func (p *platform) benchmarkWarmPod(b *testing.B, cluster *kube.Client) {
	p.environment(b, node)
	fromHost := p.deploy(b, node, "hello", fmt.Sprintf(node.hello, "hello"))
	expect(b, fromHost, "hello")
	p.settle(b)
	pod := p.pods(api.RoleSpecialized)[0]
	// A runtime answers only requests that name its function.
	uid := must(api.Of[*api.Function](p.client).Get(b.Context(), "default", "hello")).UID
	launch := append(wrkOn(b, pod.Node), "--header", "X-Fission-Function-Uid: "+string(uid))
	rate := func(url string, connections int) func() float64 {
		return func() float64 { return wrk(b, url, connections, launch...).rate }
	}
	routed, direct := routerInCluster(b, cluster)+"/hello", pod.IP+":8888"
	proxied := behindNginxPod(b, cluster, pod.Node, direct)
	for _, connections := range []int{50, 500} {
		b.Run(fmt.Sprint("Nginx/", connections), func(b *testing.B) {
			compare(b, "req/s", rate(routed, connections), rate(proxied, connections))
		})
	}
	b.Run("Direct", func(b *testing.B) { compare(b, "req/s", rate(routed, 50), rate("http://"+direct+"/", 50)) })
	b.Run("FromHost", func(b *testing.B) { measure(b, "req/s", func() float64 { return wrk(b, fromHost, 50).rate }) })
}

// behindNginxPod runs this machine's nginx, with its libraries, in a pod that has the router's resources.
func behindNginxPod(b *testing.B, cluster *kube.Client, node, upstream string) (url string) {
	prereq.Programs(b, "nginx")
	const folder = "/var/lib/nginx-baseline"
	nginx := must(exec.LookPath("nginx"))
	libraries := regexp.MustCompile(`/\S+`).FindAllString(string(printed(b, "ldd", nginx)), -1)
	loader := libraries[slices.IndexFunc(libraries, func(path string) bool { return strings.Contains(path, "/ld-") })]
	printed(b, "docker", "exec", node, "mkdir", "-p", folder)
	for _, file := range append(libraries, nginx, saved("nginx.conf", fmt.Sprintf(nginxConfig, upstream, "8080"))) {
		printed(b, "docker", "cp", "--follow-link", file, node+":"+filepath.Join(folder, filepath.Base(file)))
	}
	router := must(cluster.Deployments().Get(b.Context(), kube.Namespace, kube.Router))
	pod := must(cluster.Pods().Create(b.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "nginx-"},
		Spec: corev1.PodSpec{
			NodeName: node,
			Volumes: []corev1.Volume{
				{Name: "nginx", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder}}},
			},
			Containers: []corev1.Container{{
				Name: "nginx", Image: server.StockImage(api.Node), WorkingDir: folder,
				Command: []string{
					"./" + filepath.Base(loader), "--library-path", folder, "./nginx", "-p", folder, "-c", "nginx.conf",
				},
				VolumeMounts: []corev1.VolumeMount{{Name: "nginx", MountPath: folder}},
				Resources:    router.Spec.Template.Spec.Containers[0].Resources,
			}},
		},
	}))
	await(b, "nginx to run", func() bool {
		pod = must(cluster.Pods().Get(b.Context(), pod.Namespace, pod.Name))
		return pod.Status.Phase == corev1.PodRunning
	})
	return "http://" + pod.Status.PodIP + ":8080/"
}

// benchmarkForeignLogs compares a function that prints a line for each request with a silent one, in Fission's image.
func (p *platform) benchmarkForeignLogs(b *testing.B, cluster *kube.Client) {
	p.run(b, "env", "create", "foreign", "--image", "ghcr.io/fission/node-env", "--poolsize", "1")
	defer p.run(b, "env", "delete", "foreign")
	defer p.deleteFunctions(b)
	rate := func(name, statement string) func() float64 {
		source := fmt.Sprintf("module.exports = async () => { %s; return {status: 200, body: 'hello'} }", statement)
		p.run(b, "fn", "create", name, "--env", "foreign", "--code", saved(node.file, source), "--url", "/"+name,
			"--requestsperpod", "100")
		expect(b, p.RouterURL+"/"+name, "hello")
		url, launch := routerInCluster(b, cluster)+"/"+name, wrkOn(b, p.pods(api.RoleSpecialized)[0].Node)
		return func() float64 {
			p.settle(b) // The lines of the round before may still be on their way.
			return wrk(b, url, 50, launch...).rate
		}
	}
	compare(b, "req/s", rate("logging", `console.log('GET / 200 5 - 0.412 ms')`), rate("silent", ""))
}
