package local

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"sync"
	"time"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/local/internal/serverimage"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// programsFolder, on each node, has a folder for each version of this program that a function's pod may mount.
const programsFolder = "/var/lib/fission-programs"

// up does not wait for one step before it begins the next: the image is loaded while Kubernetes
// starts, and the manifests go in as soon as that answers. The steps only report in order.
func (k kind) up(ctx context.Context, options UpOptions, progress Progress) error {
	var plan kindPlan
	err := progress.Step("Checking this machine", func() (err error) {
		plan, err = k.plan(ctx, options, progress)
		return err
	})
	if err != nil {
		return err
	}
	record := plan.record
	if plan.create && !record.Engine.Has(ctx, record.NodeImage()) {
		err := progress.Step("Pulling the node image", func() error { return record.Engine.Pull(ctx, record.NodeImage()) })
		if err != nil {
			return err
		}
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var image, folder, token string
	var client *kube.Client
	loaded := sync.OnceValue(func() (err error) {
		image, folder, err = plan.loadServerImage(ctx, options.ServerImage)
		return err
	})
	applied := sync.OnceValue(func() (err error) {
		if err := loaded(); err != nil {
			return err
		}
		if client, err = k.awaitKubernetes(ctx, plan); err == nil {
			token, err = install.Apply(ctx, client, install.Options{Kind: true, NodeFolder: folder, Choices: install.Choices{
				Image: image, Settings: options.Settings, RouterReplicas: options.RouterReplicas,
			}})
		}
		return err
	})
	background.Go(func() { _ = applied() })

	if err := k.runNodes(ctx, plan, progress); err != nil {
		return err
	}
	if err := progress.Step("Loading the server image", loaded); err != nil {
		return err
	}
	if err := progress.Step("Applying the manifests", applied); err != nil {
		return err
	}
	record.Created, record.Token = true, token
	if err := k.write(record); err != nil {
		return err
	}
	err = progress.Step("Waiting for the components", func() error {
		return install.Wait(ctx, client, func(ctx context.Context) error { return k.serves(ctx, record.client()) })
	})
	if err == nil && !plan.create { // Kind turns the kubelet's own collection of images off.
		if images, folders, err := install.InUse(ctx, client); err == nil {
			record.Prune(ctx, serverimage.LocalRepository, images)
			record.PruneFolders(ctx, programsFolder, append(folders, folder))
		}
	}
	return err
}

func (k kind) runNodes(ctx context.Context, plan kindPlan, progress Progress) error {
	record := plan.record
	switch {
	case plan.start:
		return progress.Step("Starting the nodes", func() error { return record.Start(ctx) })
	case plan.create:
		return progress.Step("Creating the kind cluster", func() error {
			if err := k.write(record); err != nil {
				return err
			}
			return record.Create(ctx, record.Shape, k.kubeconfig())
		})
	}
	return nil
}

// loadServerImage returns the name of the image that the nodes now have. If it is this
// program's own, they also have its files in a folder.
func (p kindPlan) loadServerImage(ctx context.Context, named string) (name, folder string, _ error) {
	cluster := p.record.Cluster
	if err := cluster.AwaitRuntimes(ctx, p.nodes); err != nil {
		return "", "", err
	}
	if err := cluster.MakeFolder(ctx, install.KindDataFolder); err != nil {
		return "", "", err
	}
	if p.create {
		cluster.Prefetch(ctx, server.StockImage(api.Node), server.StockImage(api.Python))
	}
	if named != "" {
		return named, "", cluster.Fetch(ctx, named)
	}
	image, err := p.program.Build(ctx)
	if err != nil {
		return "", "", err
	}
	folder = path.Join(programsFolder, image.Tag())
	if err := cluster.Unpack(ctx, folder, image.Files()); err != nil {
		return "", "", err
	}
	return image.LocalName(), folder, cluster.Load(ctx, image.LocalName(), false, image.WriteArchive)
}

// awaitKubernetes returns a client once the cluster can take the manifests.
func (k kind) awaitKubernetes(ctx context.Context, plan kindPlan) (client *kube.Client, err error) {
	if plan.create {
		_ = os.Remove(k.kubeconfig()) // It would be that of earlier nodes.
	}
	err = retry.For(ctx, 250*time.Millisecond, 5*time.Minute, func(ctx context.Context) (err error) {
		if client, err = kube.Load(k.kubeconfig(), ""); err != nil {
			_ = plan.record.WriteKubeconfig(k.kubeconfig())
			return err
		}
		return install.CheckNodes(ctx, client, plan.nodes)
	})
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("the cluster has not started: %w\n"+
			"See what its node says with: %s logs %s", err, plan.record.Engine, plan.record.ControlPlane())
	}
	return client, err
}

// serves asks the components themselves: after a restart, Kubernetes at first reports pods as they were.
func (k kind) serves(ctx context.Context, client *api.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := client.Info(ctx); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.routerURL+"/router-healthz", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the router answers %s", response.Status)
	}
	return nil
}
