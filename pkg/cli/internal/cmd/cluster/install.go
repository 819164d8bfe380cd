package cluster

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/local"
)

type installOptions struct {
	*cmdutil.Factory
	cluster     local.InstallOptions
	storageSize int64
	export      bool
	format      cmdutil.Format
}

// Install is "fission install".
func Install(f *cmdutil.Factory) *cobra.Command {
	o := &installOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade Fission on a Kubernetes cluster",
		Long: `Install Fission on the cluster that KUBECONFIG and --kube-context lead to, or upgrade it.

The server image is made from this program, and pushed to --registry with your Docker
credentials. The cluster remembers the flags, so an upgrade needs none.`,
		Example: "fission install --registry registry.example.com/team\n" +
			"fission install --server-image registry.example.com/team/fission-server:1 --export\n" +
			"fission install --server-image registry.example.com/team/fission-server:1 --export " +
			"--ha --archives s3://my-bucket/fission --nats nats://nats.nats.svc:4222",
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.cluster.WithoutHA = cmd.Flags().Changed("ha") && !o.cluster.HA
			return o.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.cluster.Registry, "registry", "", "Where to push the server image, as `host/path`")
	flags.StringVar(&o.cluster.Image, "server-image", "", "The server's `image`, in place of one made from this program")
	flags.StringVar(&o.cluster.ImagePullSecret, "image-pull-secret", "",
		"The `secret` in namespace fission with which nodes pull that image")
	flags.Var(cmdflags.Count{Value: &o.cluster.RouterReplicas, Least: 1},
		"router-replicas", "How many routers to run (default 1)")
	cmdutil.Choice(cmd, &o.cluster.RouterServiceType, "router-service-type", "",
		"How the routers are exposed, at first as ClusterIP, or with --https as LoadBalancer",
		corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort, corev1.ServiceTypeClusterIP)
	flags.StringVar(&o.cluster.StorageClass, "storage-class", "",
		"The `class` of the archive volume (default: the cluster's)")
	flags.Var(cmdflags.Size{Value: &o.storageSize}, "storage-size", "The size of the archive volume (default 8Gi)")
	flags.BoolVar(&o.cluster.OpenShift, "openshift", false,
		"Leave the pods' user IDs to the cluster (default: if it is OpenShift; --export cannot tell)")
	flags.BoolVar(&o.cluster.HA, "ha", false, "Run two of each component, so that a node can be lost")
	flags.StringVar(&o.cluster.Archives, "archives", "", "With --ha, where archives and logs go, as `s3://bucket/prefix`")
	flags.StringVar(&o.cluster.S3Endpoint, "s3-endpoint", "", "The `URL` of the S3 server (default: Amazon's)")
	flags.StringVar(&o.cluster.S3Region, "s3-region", "", "The bucket's `region` (default: as the server says)")
	flags.StringVar(&o.cluster.S3Secret, "s3-secret", "",
		"The `secret` in namespace fission with the S3 keys (default: the pod's identity)")
	flags.StringVar(&o.cluster.NATS, "nats", "",
		"With --ha, the `URLs` of a NATS cluster for topics, asynchronous calls, runs and keyed state")
	flags.StringVar(&o.cluster.NATSSecret, "nats-secret", "", "The `secret` in namespace fission with its credentials")
	flags.BoolVar(&o.cluster.NATSSingleServer, "nats-single-server", false,
		"With --ha, accept one NATS server, whose loss or crash loses messages and calls")
	flags.BoolVar(&o.cluster.TakeOverArchives, "take-over-archives", false,
		"With --ha, claim an S3 prefix from an installation that is gone, and delete what this one does not use")
	cmdflags.AsSettings(flags, "nats-single-server", "openshift", "ha", "archives", "s3-endpoint", "s3-region",
		"s3-secret", "nats", "nats-secret", "registry", "server-image", "image-pull-secret", "router-replicas",
		"router-service-type", "storage-class", "storage-size")
	flags.BoolVar(&o.export, "export", false, "Print the manifests and change no cluster")
	o.cluster.TurnOff = cmdflags.InstallationFlags(flags, &o.cluster.Settings)
	cmdutil.OutputFlag(cmd, &o.format)
	return cmd
}

func (o *installOptions) run(ctx context.Context) error {
	if o.storageSize > 0 {
		o.cluster.StorageSize = cmdflags.Size{Value: &o.storageSize}.String()
	}
	if o.export {
		return local.Export(ctx, o.IO.Out, o.cluster, o.IO)
	}
	status, err := o.Home.Install(ctx, o.cluster, o.IO)
	if err != nil {
		return err
	}
	// Other commands may go to a local cluster, or to a server that the settings name.
	o.UseHome()
	o.Home.KubeContext = status.Context
	return printStatus(ctx, o.Factory, o.format, status)
}

type uninstallOptions struct {
	*cmdutil.Factory
	delete, yes bool
}

// Uninstall is "fission uninstall".
func Uninstall(f *cmdutil.Factory) *cobra.Command {
	o := &uninstallOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Fission from a Kubernetes cluster",
		Long: `Remove the components and the functions' pods from the cluster that KUBECONFIG and
--kube-context lead to. The CRDs and the archives stay, so the next "fission install"
brings every function back.`,
		Example: "fission uninstall\nfission uninstall --delete --yes",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&o.delete, "delete", false,
		"Delete the CRDs, every function, the archives and namespace fission too")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask before deleting")
	return cmd
}

func (o *uninstallOptions) run(ctx context.Context) error {
	confirm := func(context string) error {
		if !o.delete || o.yes {
			return nil
		}
		return o.IO.Confirm(ctx,
			fmt.Sprintf("Delete every function in the cluster of context %q, and all that its namespace fission holds?",
				context), "--yes")
	}
	if err := o.Home.Uninstall(ctx, o.delete, confirm, o.IO); err != nil {
		return err
	}
	if o.delete {
		o.IO.Linef("Fission is deleted, with its functions and its volume. What it kept in S3 or NATS is left to you.")
	} else {
		o.IO.Linef("Fission is uninstalled. Its functions and archives are kept for the next: fission install")
	}
	return nil
}
