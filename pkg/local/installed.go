package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/server/api"
)

// installed is an installation that the user's kubeconfig leads to.
type installed struct{ context string }

const otherClusterAdvice = "Choose another with KUBECONFIG or --kube-context, or start a local cluster with: fission up"

func (i installed) load() (*kube.Client, error) {
	client, err := kube.Load("", i.context)
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("there is no cluster yet\nStart one with: fission up")
	case err != nil:
		return nil, fmt.Errorf("cannot use the kubeconfig: %w\n%s", err, otherClusterAdvice)
	}
	return client, nil
}

func (i installed) namespace() string {
	client, err := i.load()
	if err != nil {
		return "default" // Connecting reports the error.
	}
	return client.DefaultNamespace
}

func (i installed) connect(ctx context.Context) (*api.Client, error) {
	client, err := i.load()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	tokens, err := client.Secrets().Get(ctx, kube.Namespace, kube.TokenSecret)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the cluster of context %q does not run this Fission, "+
			"which \"fission install\" would put there, and there is no local cluster\n"+
			"Start one with: fission up", client.Context)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w\n"+
			"Ask an administrator to bind you to the Role \"user\" in namespace %q", err, kube.Namespace)
	case err != nil:
		return nil, fmt.Errorf("cannot use the cluster of context %q: %w\n%s", client.Context, err, otherClusterAdvice)
	}
	return forwardedClient(client, string(tokens.Data[kube.APIToken])), nil
}

func forwardedClient(client *kube.Client, token string) *api.Client {
	return &api.Client{URL: kube.ControllerURL, Token: token, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return client.Dial(ctx, kube.Controller, kube.ControllerPort)
		},
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     30 * time.Second,
	}}
}

func (i installed) status(ctx context.Context) (Status, error) {
	client, err := i.load()
	if err != nil {
		return Status{}, err
	}
	controller, err := i.connect(ctx)
	if err != nil {
		return Status{}, err
	}
	routerURL, err := install.RouterURL(ctx, client)
	return Status{Driver: Installed, Running: answers(ctx, controller),
		RouterURL: routerURL, Kubeconfig: client.Kubeconfig, Context: client.Context}, err
}
