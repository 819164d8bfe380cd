package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local/internal/install"
	"fission.local/fission/pkg/local/internal/serverimage"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// InstallOptions configure an installation on a Kubernetes cluster. What is left unset stays as
// the last Install had it. Image, if set, is used in place of one pushed to Registry.
type InstallOptions struct {
	InstallChoices
	// TurnOff is as in UpOptions.
	TurnOff func(*server.Settings)
	// WithoutHA is set if the user has asked for that, and not only left HA unset.
	WithoutHA bool
	// TakeOverArchives claims an S3 prefix that another installation has used. It is not remembered.
	TakeOverArchives bool
}

// InstallChoices are what a cluster remembers of its installation: the server's settings, and
// its image, routers and storage.
type InstallChoices = install.Choices

// Install puts this program on the cluster that the user's kubeconfig leads to, or upgrades it there.
func (h Home) Install(ctx context.Context, given InstallOptions, progress Progress) (Status, error) {
	target := installed{h.KubeContext}
	client, err := target.load()
	if err != nil {
		return Status{}, err
	}
	var options install.Options
	var token string
	var leavesVolume bool
	push := func() error {
		architectures, err := install.Architectures(ctx, client)
		if err == nil {
			options.Image, err = serverimage.Push(ctx, options.Registry, architectures)
		}
		return err
	}
	err = progress.Step(fmt.Sprintf("Checking the cluster of context %q", client.Context), func() (err error) {
		options, leavesVolume, err = checkInstall(ctx, client, given)
		return err
	})
	if err == nil && given.Image == "" && options.Registry != "" {
		err = progress.Step("Pushing the server image to "+options.Registry, push)
	}
	if err == nil {
		err = progress.Step("Trying the server image", func() error { return install.TryImage(ctx, client, options) })
	}
	if err == nil && options.HA {
		err = progress.Step("Trying S3 and NATS", func() error { return install.TryStorage(ctx, client, options) })
	}
	if err == nil && leavesVolume {
		err = progress.Step("Copying the volume there", func() error { return install.LeaveVolume(ctx, client, options) })
	}
	if err == nil {
		err = progress.Step("Applying the manifests", func() (err error) {
			token, err = install.Apply(ctx, client, options)
			return err
		})
	}
	if err == nil {
		err = progress.Step("Waiting for the components", func() error {
			return install.Wait(ctx, client, func(ctx context.Context) error {
				_, err := forwardedClient(client, token).Info(ctx)
				return err
			})
		})
	}
	if err != nil {
		return Status{}, err
	}
	if leavesVolume {
		progress.Notef("The volume is no longer used. Delete it with: kubectl delete pvc archives -n %s", kube.Namespace)
	}
	noteExposure(options, progress)
	if local, _ := h.readState(); local.Driver != "" && h.KubeContext == "" {
		progress.Notef("Commands still go to your local cluster. For this one, add: --kube-context %s", client.Context)
	}
	status, err := target.status(ctx)
	status.Home = h.Dir
	return status, err
}

// checkInstall returns the options to install with, unless something stands in the way.
func checkInstall(
	ctx context.Context, client *kube.Client, given InstallOptions,
) (options install.Options, leavesVolume bool, err error) {
	if options, err = checkAccess(ctx, client); err != nil {
		return options, false, err
	}
	if err := api.CheckUpgrade(options.Protocol); err != nil {
		return options, false, err
	}
	if options.HA && given.WithoutHA {
		return options, false, errors.New("an installation cannot go back from --ha to a volume\n" +
			"Run \"fission dump\" and \"fission uninstall --delete\", install again, and run \"fission restore\"")
	}
	if given.HA && !options.HA {
		if leavesVolume, err = install.HasVolume(ctx, client); err != nil {
			return options, false, err
		}
		options.RouterReplicas = max(options.RouterReplicas, 2)
	}
	if err := install.KeepServiceType(ctx, client, &options); err != nil {
		return options, false, err
	}
	before := options.SharedStorage
	options.Choices = install.Merge(options.Choices, given.InstallChoices)
	if err := turnOff(given.TurnOff, &options.Settings); err != nil {
		return options, false, err
	}
	if err := completeHTTPS(&options.HTTPS, given.HTTPS); err != nil {
		return options, false, err
	}
	options.PrefixClaim = server.PrefixClaim{
		InUse:    options.Archives == before.Archives && options.S3Endpoint == before.S3Endpoint,
		TakeOver: given.TakeOverArchives,
	}
	if given.TakeOverArchives && !options.HA {
		return options, false, errors.New("--take-over-archives is for an installation with --ha")
	}
	if options.Image == "" && options.Registry == "" {
		err = errors.New("the cluster has to pull the server image from somewhere\n" +
			"Name a registry to push it to with --registry, or an image that is there already with --server-image")
	}
	if !options.HA {
		err = errors.Join(install.CheckStorage(ctx, client, options.StorageClass), err)
	} else if given.StorageClass+given.StorageSize != "" {
		err = errors.Join(errors.New("--ha uses no volume, so --storage-class and --storage-size do not apply"), err)
	}
	err = errors.Join(install.CheckOwner(ctx, client), options.Validate(), install.FitCluster(ctx, client, &options), err)
	return options, leavesVolume, err
}

// checkAccess returns the options of the last Install, if the cluster is one that we can and may change.
func checkAccess(ctx context.Context, client *kube.Client) (install.Options, error) {
	if err := install.Reach(ctx, client); err != nil {
		return install.Options{}, err
	}
	if err := install.CheckRights(ctx, client); err != nil {
		return install.Options{}, err
	}
	options, err := install.Remembered(ctx, client)
	if options.Kind {
		return options, fmt.Errorf("context %q is a cluster that \"fission up\" made\n"+
			"Upgrade it with \"fission up\", and remove it with \"fission down --delete\"", client.Context)
	}
	return options, err
}

// Export writes the manifests that Install would apply to an empty cluster. It asks no cluster,
// so an image that it pushes is for this machine's architecture.
func Export(ctx context.Context, w io.Writer, options InstallOptions, progress Progress) error {
	if err := errors.Join(turnOff(options.TurnOff, &options.Settings), completeHTTPS(&options.HTTPS, options.HTTPS),
		options.Validate()); err != nil {
		return err
	}
	if options.TakeOverArchives {
		return errors.New("--export changes nothing, so it cannot take over a prefix; leave out one of the two flags")
	}
	if options.Telemetry != "" {
		progress.Notef("These manifests turn on OpenTelemetry export. " +
			"Their Secret \"telemetry\" holds the OTEL_ variables, with any credentials in them.")
	}
	var architecture string
	switch {
	case options.Image != "":
	case options.Registry != "":
		architecture = runtime.GOARCH
		title := fmt.Sprintf("Pushing the server image for linux/%s to %s", runtime.GOARCH, options.Registry)
		err := progress.Step(title, func() (err error) {
			options.Image, err = serverimage.Push(ctx, options.Registry, []string{runtime.GOARCH})
			return err
		})
		if err != nil {
			return err
		}
	default:
		progress.Notef("No cluster can pull the image in these manifests. For one that can be applied, " +
			"add --registry or --server-image.")
	}
	options.Image = cmp.Or(options.Image, serverimage.LocalRepository)
	return install.Export(w, install.Options{Choices: options.InstallChoices, Architecture: architecture})
}

// Uninstall removes the components and the functions' pods from the cluster that the user's
// kubeconfig leads to. With deleteData the CRDs, their objects and the archives go too. It
// calls confirm with the context's name before it changes anything.
func (h Home) Uninstall(
	ctx context.Context, deleteData bool, confirm func(context string) error, progress Progress,
) error {
	client, err := installed{h.KubeContext}.load()
	if err != nil {
		return err
	}
	if _, err := checkAccess(ctx, client); err != nil {
		return err
	}
	if err := install.CheckOwner(ctx, client); err != nil {
		return err
	}
	if err := confirm(client.Context); err != nil {
		return err
	}
	return progress.Step(fmt.Sprintf("Uninstalling from the cluster of context %q", client.Context), func() error {
		return install.Uninstall(ctx, client, deleteData)
	})
}
