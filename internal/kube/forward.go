package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Dial connects to a port of a running pod of a component, as "kubectl port-forward" does.
// Unlike the API server's service proxy, that passes bytes unaltered.
func (c *Client) Dial(ctx context.Context, component string, port int) (net.Conn, error) {
	pods, _, err := c.Pods().List(ctx, Namespace, metav1.ListOptions{
		LabelSelector: ComponentLabel + "=" + component, FieldSelector: "status.phase=Running",
	})
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	err = fmt.Errorf("no %s pod is running in namespace %q", component, Namespace)
	// A pod on a lost node counts as running for a while, and its dial hangs. So all are dialled, and the first wins.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conns, failures := make(chan net.Conn), make(chan error, len(pods))
	for _, pod := range pods {
		go func() {
			conn, err := c.DialPod(Namespace, pod.Name, port)
			if err != nil {
				failures <- err
				return
			}
			select {
			case conns <- conn:
			case <-ctx.Done():
				_ = conn.Close()
			}
		}()
	}
	for range pods {
		select {
		case conn := <-conns:
			return conn, nil
		case err = <-failures:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, err
}

// DialPod is Dial for any pod.
func (c *Client) DialPod(namespace, name string, port int) (net.Conn, error) {
	tunnel, err := c.tunnel(namespace, name)
	if err != nil {
		return nil, fmt.Errorf("forwarding a port to pod %s: %w", name, err)
	}
	// The node waits for both streams of a pair.
	var stream httpstream.Stream
	for _, streamType := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		header := http.Header{}
		header.Set(corev1.StreamType, streamType)
		header.Set(corev1.PortHeader, strconv.Itoa(port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		if stream, err = tunnel.CreateStream(header); err != nil {
			tunnel.Close()
			return nil, err
		}
		if streamType == corev1.StreamTypeError {
			// Unread, its text would hold up the data. The data stream ends after an error too.
			go func(errors io.Reader) { _, _ = io.Copy(io.Discard, errors) }(stream)
		}
	}
	return forwarded{stream.(net.Conn), tunnel}, nil
}

// tunnel prefers a WebSocket, which proxies let through, and falls back for older servers.
func (c *Client) tunnel(namespace, pod string) (httpstream.Connection, error) {
	address := c.Pods().Request(http.MethodPost, namespace, pod).SubResource("portforward").URL()
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, direct, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

// forwarded is the only data stream of its tunnel.
type forwarded struct {
	net.Conn
	tunnel httpstream.Connection
}

func (f forwarded) Close() error { return f.tunnel.Close() }
