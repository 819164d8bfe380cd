package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
)

// StopRouters returns once the routers have finished their requests and gone. Apply brings them back.
func StopRouters(ctx context.Context, client *kube.Client) error {
	return stop(ctx, client, kube.Router)
}

func scale(ctx context.Context, client *kube.Client, component string, replicas int) error {
	count := map[string]any{"spec": map[string]any{"replicas": replicas}}
	_, err := client.Deployments().Patch(ctx, kube.Namespace, component, types.MergePatchType, count)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func stop(ctx context.Context, client *kube.Client, component string) error {
	if err := scale(ctx, client, component, 0); err != nil {
		return err
	}
	return untilGone(ctx, func(ctx context.Context) (string, error) {
		pods, _, err := client.Pods().List(ctx, kube.Namespace, metav1.ListOptions{
			LabelSelector: kube.ComponentLabel + "=" + component, FieldSelector: "status.phase=Running",
		})
		if len(pods) == 0 {
			return "", err
		}
		return "pod " + pods[0].Name, nil
	})
}

// KillRouters is StopRouters without the wait for requests.
func KillRouters(ctx context.Context, client *kube.Client) error {
	if err := scale(ctx, client, kube.Router, 0); err != nil {
		return err
	}
	pods, _, err := client.Pods().List(ctx, kube.Namespace, metav1.ListOptions{
		LabelSelector: kube.ComponentLabel + "=" + kube.Router,
	})
	for _, pod := range pods {
		atOnce := metav1.DeleteOptions{GracePeriodSeconds: new(int64)}
		err = errors.Join(err, client.Pods().Delete(ctx, kube.Namespace, pod.Name, atOnce))
	}
	return err
}

// RouterURL is the outermost address of the routers: a load balancer's, a node's, or the Service's name.
func RouterURL(ctx context.Context, client *kube.Client) (string, error) {
	service, err := client.Services().Get(ctx, kube.Namespace, kube.Router)
	if err != nil {
		return "", err
	}
	url := func(host string, port int32) string {
		return "http://" + net.JoinHostPort(host, strconv.Itoa(int(port)))
	}
	port := service.Spec.Ports[0]
	if balancers := service.Status.LoadBalancer.Ingress; len(balancers) > 0 {
		return url(cmp.Or(balancers[0].Hostname, balancers[0].IP), port.Port), nil
	}
	if port.NodePort != 0 {
		nodes, _ := linuxNodes(ctx, client) // Not everyone who may call functions may see nodes.
		for _, wanted := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
			for _, node := range nodes {
				for _, address := range node.Status.Addresses {
					if address.Type == wanted {
						return url(address.Address, port.NodePort), nil
					}
				}
			}
		}
	}
	return fmt.Sprintf("http://%s.%s.svc", kube.Router, kube.Namespace), nil
}
