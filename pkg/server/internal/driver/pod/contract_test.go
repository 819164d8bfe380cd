package pod

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/kindtest"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/drivertest"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/web"
)

func TestContract(t *testing.T) {
	client, err := kube.Load(kindtest.Kubeconfig(t), "")
	if err != nil {
		t.Fatal(err)
	}
	image := loadProgram(t, client)

	// Pods' addresses lead nowhere outside their cluster.
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		target := netip.MustParseAddrPort(address)
		pods, _, err := client.Pods().List(ctx, "",
			metav1.ListOptions{FieldSelector: "status.podIP=" + target.Addr().String()})
		if len(pods) == 0 {
			return nil, &net.OpError{Op: "dial", Err: fmt.Errorf("no pod has the address %s: %w", address, err)}
		}
		return client.DialPod(pods[0].Namespace, pods[0].Name, int(target.Port()))
	}
	web.Transport.DialContext = dial

	drivertest.Run(t, func(t *testing.T, logs driver.Logs) drivertest.Backend {
		return drivertest.Backend{
			Driver: New(Config{
				Client: client, Image: podspec.Image{Name: image, PullPolicy: corev1.PullNever}, Token: "token", Logs: logs,
				Link: func(archive api.Archive) string { return archive.URL }, // The contract's functions need no library.
			}),
			Namespace: newNamespace(t, client), RolloutTime: 5 * time.Second,
			Dial: func(ctx context.Context, to driver.Instance) (net.Conn, error) { return dial(ctx, "tcp", to.Address) },
		}
	})
}

// loadProgram puts an image of this program on the nodes of a kind cluster, and returns its name.
func loadProgram(t *testing.T, client *kube.Client) string {
	const script = `set -e
CGO_ENABLED=0 GOOS=linux go build -ldflags='-s -w' -o "$DIR/fission" fission.local/fission/cmd/fission
tar -C "$DIR" -cf - fission | docker import - "$IMAGE"
docker save -o "$DIR/image.tar" "$IMAGE"
docker rmi "$IMAGE"
for node in $NODES; do docker exec -i "$node" ctr -n k8s.io images import - <"$DIR/image.tar"; done`
	nodes, _, err := kube.Core[*corev1.Node](client, "nodes").List(t.Context(), "", metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	image, command := "fission.local/contract:"+rand.String(8), exec.Command("sh", "-c", script)
	command.Env = append(os.Environ(), "DIR="+t.TempDir(), "IMAGE="+image, "NODES="+strings.Join(names, " "))
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	// A new cluster's nodes take no pods at first, which a driver would report.
	await(t, func(ctx context.Context) bool {
		node, err := kube.Core[*corev1.Node](client, "nodes").Get(ctx, "", names[len(names)-1])
		return err == nil && len(node.Spec.Taints) == 0
	})
	return image
}

func await(t *testing.T, holds func(context.Context) bool) {
	condition := func(ctx context.Context) (bool, error) { return holds(ctx), nil }
	if err := wait.PollUntilContextTimeout(context.Background(), time.Second, 5*time.Minute, true, condition); err != nil {
		t.Fatal(err)
	}
}

// newNamespace is emptied of pods before the next test's driver can adopt them.
func newNamespace(t *testing.T, client *kube.Client) string {
	name := "contract-" + rand.String(6)
	if err := client.EnsureNamespace(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		await(t, func(ctx context.Context) bool {
			_ = kube.Core[*corev1.Namespace](client, "namespaces").Delete(ctx, "", name, metav1.DeleteOptions{})
			pods, _, err := client.Pods().List(ctx, name, metav1.ListOptions{})
			for _, pod := range pods {
				_ = client.Pods().Delete(ctx, name, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
			}
			return err == nil && len(pods) == 0
		})
	})
	return name
}
