// Package session holds what one run of the program works with: its streams, its namespace and its connection.
// Work that several commands share takes a Session, and so needs no cobra.
package session

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// Session dials nothing until it is asked to.
type Session struct {
	IO  *term.Streams
	Now func() time.Time
	// Home leads to the cluster that commands go to.
	Home local.Home
	// Server is the address given by --server or FISSION_URL, with a scheme, or "".
	Server string
	// Token is set if commands go to Server.
	Token *string
	// Chosen is the namespace that a flag, a variable or the config file names, or "".
	Chosen string

	// Author is nil until a command runs.
	Author *Author

	anyProtocol bool
	// loggedIn is set if Server and Token are those of the home's login, and badLogin if that cannot be read.
	loggedIn bool
	badLogin error

	mu     sync.Mutex
	client *api.Client
}

// UsageError is a mistake in the command line, which exits with 2.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Namespace is the one that the user chose, or else the cluster's default.
func (s *Session) Namespace() string {
	if s.Chosen != "" {
		return s.Chosen
	}
	if s.loggedIn { // A kubeconfig's namespace is of another cluster.
		return "default"
	}
	return s.Home.Namespace()
}

// In returns a Session like this one, for another namespace.
func (s *Session) In(namespace string) *Session {
	return &Session{
		IO: s.IO, Now: s.Now, Home: s.Home, Server: s.Server, Token: s.Token, Chosen: namespace, Author: s.Author,
		loggedIn: s.loggedIn, badLogin: s.badLogin,
	}
}

// ChosenNamespace is the one that a flag, a variable or the config file names, or "".
func (s *Session) ChosenNamespace() string { return s.Chosen }

// Client connects to the controller, on first use. It prints the warnings of each write.
func (s *Session) Client(ctx context.Context) (*api.Client, error) {
	s.mu.Lock()
	client := s.client
	s.mu.Unlock()
	if client != nil {
		return client, nil
	}
	return s.Reconnect(ctx)
}

// Reconnect is Client for a command that outlives a server, whose address and token may change.
func (s *Session) Reconnect(ctx context.Context) (*api.Client, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	client.Warn = func(message string) { s.IO.Warnf("%s", message) }
	if s.Author != nil {
		client.Transport = signing{cmp.Or(client.Transport, http.DefaultTransport), s.Author}
	}
	if s.IO.Verbosity >= 2 {
		client.Transport = tracer{cmp.Or(client.Transport, http.DefaultTransport), s.IO}
	}
	if !s.anyProtocol {
		if err := checkProtocol(ctx, client); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client = client
	return client, nil
}

// AllowAnyProtocol is for a command that only reads, and that users need before they upgrade.
func (s *Session) AllowAnyProtocol() { s.anyProtocol = true }

func checkProtocol(ctx context.Context, client *api.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	info, err := client.Info(ctx)
	if err != nil {
		return explainRefusal(client, err)
	}
	return api.CheckProtocol(info.Protocol)
}

func explainRefusal(client *api.Client, err error) error {
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("%s refuses the token: %w\nAn admin makes a new one with: fission user add", client.URL, err)
	}
	return err
}

func (s *Session) connect(ctx context.Context) (*api.Client, error) {
	if s.Token != nil {
		return &api.Client{URL: strings.TrimSuffix(s.Server, "/"), Token: *s.Token}, s.badLogin
	}
	return s.Home.Connect(ctx)
}

// UseHome sends what follows to the home's own cluster, whatever server the settings name.
func (s *Session) UseHome() {
	if s.loggedIn {
		s.IO.Warnf("other commands go to %s until you run: fission logout", s.Server)
		s.Server = ""
	}
	s.Token, s.loggedIn = nil, false
}

// Status describes the cluster that commands go to.
func (s *Session) Status(ctx context.Context) (local.Status, error) {
	if s.Token == nil {
		return s.Home.Status(ctx)
	}
	client, err := s.connect(ctx)
	if err != nil {
		return local.Status{}, err
	}
	info, err := client.Info(ctx)
	status := local.Status{Driver: local.Driver(info.Backend), Running: true, Server: s.Server}
	if info.Settings != nil {
		status.RouterURL = routerURL(ctx, client.URL, *info.Settings, net.DefaultResolver.LookupNetIP)
	}
	return status, explainRefusal(client, err)
}

type tracer struct {
	next    http.RoundTripper
	streams *term.Streams
}

func (t tracer) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := t.next.RoundTrip(request)
	if err == nil {
		took := time.Since(began).Round(100 * time.Microsecond)
		t.streams.Debugf("%s %s: %s in %s", request.Method, request.URL.RequestURI(), response.Status, took)
	}
	return response, err
}
