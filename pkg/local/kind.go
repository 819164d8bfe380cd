package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/local/internal/nodes"
	"fission.local/fission/pkg/local/internal/serverimage"
	"fission.local/fission/pkg/server/api"
)

// kind is a cluster whose nodes are containers on this machine.
type kind struct {
	dir       string
	routerURL string
}

func newKind(h Home, options UpOptions) kind {
	return kind{filepath.Join(h.Dir, "kind"), options.routerURL()}
}

func (k kind) recordFile() string { return filepath.Join(k.dir, "cluster.json") }
func (k kind) kubeconfig() string { return filepath.Join(k.dir, "kubeconfig") }

// newName differs from home to home, so that their clusters can run side by side.
func (k kind) newName() string { return fmt.Sprintf("fission-%.4x", sha256.Sum256([]byte(k.dir))) }

// kindRecord is what a home knows of its kind cluster. It is written before any node exists.
type kindRecord struct {
	Version int `json:"version"`
	nodes.Cluster
	nodes.Shape
	// Created is set once Fission is installed, after which the nodes hold data and are kept.
	Created bool `json:"created,omitempty"`
	// Token is the API's. It is dropped at a down, after which anyone may take the controller's port.
	Token string `json:"token,omitempty"`
}

// read returns an empty record if there is none.
func (k kind) read() (record kindRecord, _ error) {
	err := readJSON(k.recordFile(), &record)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	return record, err
}

func (k kind) write(record kindRecord) error {
	record.Version = stateVersion
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	return writeJSON(k.recordFile(), record)
}

func (r kindRecord) mapping(nodePort int) nodes.Mapping {
	for _, mapping := range r.Ports {
		if mapping.NodePort == nodePort {
			return mapping
		}
	}
	return nodes.Mapping{}
}

func (r kindRecord) controllerAddress() string {
	mapping := r.mapping(install.ControllerNodePort)
	return net.JoinHostPort(mapping.Host, strconv.Itoa(mapping.Port))
}

func (r kindRecord) client() *api.Client {
	return &api.Client{URL: "http://" + r.controllerAddress(), Token: r.Token, Transport: throughEngine{&http.Transport{
		MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second, ExpectContinueTimeout: time.Second,
	}}}
}

// throughEngine explains the bare error from a connection that the container engine accepts, and no pod does.
type throughEngine struct{ transport http.RoundTripper }

func (t throughEngine) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.transport.RoundTrip(request)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		err = fmt.Errorf("the controller does not answer (%w)\n"+
			"It may be restarting. To wait for it, or learn what holds it up, run: fission up", err)
	}
	return response, err
}

// kindBlocker says in one line why Auto should not choose kind, or returns nil.
func kindBlocker(ctx context.Context, options UpOptions) error {
	engine, arch, err := nodes.FindEngine(ctx, "")
	if err == nil && options.NodeImage == "" && engine.HasCgroupV1(ctx) {
		return errors.New("its default node image needs cgroup v2, which the engine lacks; \"fission doctor\" has the fix")
	}
	if err == nil && options.ServerImage == "" {
		_, err = serverimage.Find(arch)
	}
	if err == nil {
		return nil
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(cause)
}

func (k kind) namespace() string { return "default" }

func (k kind) connect(ctx context.Context) (*api.Client, error) {
	record, err := k.read()
	if err != nil {
		return nil, err
	}
	if record.Token == "" {
		return nil, errStopped(Kind)
	}
	probe, err := new(net.Dialer).DialContext(ctx, "tcp", record.controllerAddress())
	if err != nil {
		return nil, errStopped(Kind)
	}
	return record.client(), probe.Close()
}

func (k kind) status(ctx context.Context) (Status, error) {
	record, err := k.read()
	status := Status{Driver: Kind, RouterURL: k.routerURL, Running: record.Token != "" && answers(ctx, record.client())}
	if record.Created {
		status.API = record.client().URL
		status.Kubeconfig, status.Context = k.kubeconfig(), "kind-"+record.Name
	}
	return status, err
}

func (k kind) down(ctx context.Context, progress Progress) error {
	record, err := k.read()
	if err != nil || record.Name == "" {
		return err
	}
	if _, _, err := nodes.FindEngine(ctx, record.Engine); err != nil {
		return err
	}
	if client, err := kube.Load(k.kubeconfig(), ""); err == nil &&
		record.Token != "" && install.Reach(ctx, client) == nil {
		limited, cancel := context.WithTimeout(ctx, stopTime+longestTimeout(ctx, record.client()))
		defer cancel()
		// A cluster that cannot drain must stop all the same.
		_ = progress.Step("Finishing the requests in flight", func() error {
			defer explainWait(progress, 10*time.Second)()
			return install.StopRouters(limited, client)
		})
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	record.Token = ""
	return errors.Join(k.write(record), progress.Step("Stopping the nodes", func() error { return record.Stop(ctx) }))
}

func (k kind) hurry(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	record, _ := k.read()
	if client, err := kube.Load(k.kubeconfig(), ""); err == nil && record.Token != "" {
		_ = install.KillRouters(ctx, client) // If this fails, so does the drain, and the nodes stop all the same.
	}
}

func (k kind) remove(ctx context.Context, progress Progress) error {
	record, err := k.read()
	if err != nil {
		// A damaged record must not keep a cluster from being deleted.
		record.Cluster = nodes.Cluster{Name: k.newName()}
	}
	if record.Name != "" {
		if record.Engine, _, err = nodes.FindEngine(ctx, record.Engine); err != nil {
			return err
		}
		if err := progress.Step("Deleting the nodes", func() error { return k.deleteNodes(record) }); err != nil {
			return err
		}
	}
	return os.RemoveAll(k.dir)
}

func (k kind) deleteNodes(record kindRecord) error {
	// Kind would fail on a damaged kubeconfig, or on the lock that a killed command left.
	return errors.Join(os.RemoveAll(k.kubeconfig()), os.RemoveAll(k.kubeconfig()+".lock"), record.Delete(k.kubeconfig()))
}
