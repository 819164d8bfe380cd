// Package command holds what the commands share: their dependencies, settings, flags, output
// formats and errors.
package command

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// Factory gives commands what they depend on. Nothing is dialled until it is asked for, and
// the settings are in place only once a command runs.
type Factory struct {
	IO  *term.Streams
	Now func() time.Time
	// Home leads to the cluster that commands go to.
	Home local.Home
	// Server is the address given by --server or FISSION_URL, with a scheme, or "".
	Server string
	// Redirect, if set, adds flags to each command that has a Destination. What it returns gives
	// the Destination that those flags chose, or nil for the cluster.
	Redirect func(cmd *cobra.Command) func() (Destination, error)

	namespace string
	// token is set if commands go to Server.
	token *string

	mu     sync.Mutex
	client *api.Client
}

// NewFactory returns the Factory of one run.
func NewFactory(streams *term.Streams) *Factory {
	keepOrder()
	return &Factory{IO: streams, Now: time.Now}
}

// Namespace is the one that the user chose, or else the cluster's default.
func (f *Factory) Namespace() string {
	if f.namespace != "" {
		return f.namespace
	}
	return f.Home.Namespace()
}

// In returns a Factory like this one, for another namespace.
func (f *Factory) In(namespace string) *Factory {
	return &Factory{IO: f.IO, Now: f.Now, Home: f.Home, Server: f.Server, namespace: namespace, token: f.token}
}

// ChosenNamespace is the one that a flag, a variable or the config file names, or "".
func (f *Factory) ChosenNamespace() string { return f.namespace }

// Client connects to the controller, on first use. It prints the warnings of each write.
func (f *Factory) Client(ctx context.Context) (*api.Client, error) {
	f.mu.Lock()
	client := f.client
	f.mu.Unlock()
	if client != nil {
		return client, nil
	}
	return f.Reconnect(ctx)
}

// Reconnect is Client for a command that outlives a server, whose address and token may change.
func (f *Factory) Reconnect(ctx context.Context) (*api.Client, error) {
	client, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	client.Warn = func(message string) { f.IO.Warnf("%s", message) }
	if f.IO.Verbosity >= 2 {
		client.Transport = tracer{cmp.Or(client.Transport, http.DefaultTransport), f.IO}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.client = client
	return client, nil
}

func (f *Factory) connect(ctx context.Context) (*api.Client, error) {
	if f.token != nil {
		return &api.Client{URL: strings.TrimSuffix(f.Server, "/"), Token: *f.token}, nil
	}
	return f.Home.Connect(ctx)
}

// UseHome sends what follows to the home's own cluster, whatever server the settings name.
func (f *Factory) UseHome() { f.token = nil }

// Status describes the cluster that commands go to.
func (f *Factory) Status(ctx context.Context) (local.Status, error) {
	if f.token == nil {
		return f.Home.Status(ctx)
	}
	client, _ := f.connect(ctx)
	info, err := client.Info(ctx)
	return local.Status{Driver: local.Driver(info.Backend), Running: true, Server: f.Server}, err
}

// Objects connects, and returns the objects of type T.
func Objects[T api.Object](ctx context.Context, f *Factory) (api.Objects[T], error) {
	client, err := f.Client(ctx)
	return api.Of[T](client), err
}

// Get reads an object of the current namespace.
func Get[T api.Object](ctx context.Context, f *Factory, name string) (none T, _ error) {
	objects, err := Objects[T](ctx, f)
	if err != nil {
		return none, err
	}
	return objects.Get(ctx, f.Namespace(), name)
}

// List reads the objects of a namespace, or of all if it is "".
func List[T api.Object](ctx context.Context, f *Factory, namespace string) ([]T, error) {
	objects, err := Objects[T](ctx, f)
	if err != nil {
		return nil, err
	}
	return objects.List(ctx, namespace)
}

// Using reads the objects that name another, as api.Objects.Using does.
func Using[T api.Object](ctx context.Context, f *Factory, used api.Object) ([]T, error) {
	objects, err := Objects[T](ctx, f)
	if err != nil {
		return nil, err
	}
	return objects.Using(ctx, used)
}

// Modify changes an object of the current namespace, as api.Objects.Modify does.
func Modify[T api.Object](ctx context.Context, f *Factory, name string, change func(T) error) (none T, _ error) {
	objects, err := Objects[T](ctx, f)
	if err != nil {
		return none, err
	}
	return objects.Modify(ctx, f.Namespace(), name, change)
}

type tracer struct {
	next    http.RoundTripper
	streams *term.Streams
}

func (t tracer) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := t.next.RoundTrip(request)
	if err == nil {
		t.streams.Debugf("%s %s: %s in %s", request.Method, request.URL.RequestURI(), response.Status, time.Since(began).Round(100*time.Microsecond))
	}
	return response, err
}
