// Package kube is a small typed client of the Kubernetes API. It stands in for client-go's
// clientset, whose registry of every API type would cost each command and each pod
// start-up time and memory. Its errors are those of k8s.io/apimachinery/pkg/api/errors.
package kube

import (
	"cmp"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with that auth-provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Client talks to one API server.
type Client struct {
	// These tell where Load found the cluster. They are empty inside a pod.
	Kubeconfig, Context, DefaultNamespace string

	config *rest.Config
	rest   *rest.RESTClient
}

// InCluster connects as the service account of this pod.
func InCluster() (*Client, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	return newClient(config)
}

// Load connects as a kubeconfig says. An empty path stands for KUBECONFIG or else
// ~/.kube/config, and an empty context for the current one.
func Load(path, context string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	rules.MigrationRules = nil // They would write to the user's files.
	file, err := rules.Load()
	if err != nil {
		return nil, err
	}
	// Client-go's usual loader would turn to a pod's service account if there is no kubeconfig.
	chosen := clientcmd.NewNonInteractiveClientConfig(*file, context, &clientcmd.ConfigOverrides{}, rules)
	config, err := chosen.ClientConfig()
	if err != nil {
		return nil, err
	}
	if err := logIn(config); err != nil {
		return nil, err
	}
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	client.Kubeconfig, client.Context = rules.GetDefaultFilename(), cmp.Or(context, file.CurrentContext)
	client.DefaultNamespace, _, err = chosen.Namespace()
	return client, err
}

// logIn runs a kubeconfig's exec plugin now, and client-go keeps its answer. Within the first request,
// a plugin that waits for its user to log in would use up that request's deadline.
func logIn(config *rest.Config) error {
	if config.ExecProvider == nil {
		return nil
	}
	transport, err := rest.HTTPWrappersForConfig(config, sendNothing{})
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(&http.Request{URL: &url.URL{}, Header: http.Header{}})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

type sendNothing struct{}

func (sendNothing) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func newClient(config *rest.Config) (*Client, error) {
	// The scheme holds only Status, which is all that the REST client itself decodes.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = FieldManager
	config.WarningHandlerWithContext = rest.NoWarnings{}
	// The API server has its own fair queueing, so a limit here would only slow bursts.
	config.QPS = -1
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, rest: client}, nil
}

// Host is the API server's URL.
func (c *Client) Host() string { return c.config.Host }

// Request begins a call of any path, for what a Resource does not cover.
func (c *Client) Request(method string, path ...string) *rest.Request {
	return c.rest.Verb(method).AbsPath(path...)
}
