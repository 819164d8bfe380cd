package dump

import (
	"fmt"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/cli/internal/backup/source"
	"fission.local/fission/pkg/cli/internal/cmdutil"
)

// origin holds the flags that lead to one of Fission's own releases in a Kubernetes cluster.
type origin struct {
	fromCluster      bool
	kubeconfig       string
	fissionNamespace string
}

func (o *origin) addClusterFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.fromCluster, "from-cluster", false, "Read a Fission's objects straight from the Kubernetes API")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Kubeconfig of that cluster (default $KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&o.fissionNamespace, "fission-namespace", "",
		"Namespace of that Fission's storage service, if it is not found")
	cmdutil.Setting(flags, "fission-namespace", "FISSION_NAMESPACE")
}

func (o *origin) usesCluster() bool { return o.fromCluster || o.kubeconfig != "" }

func (o *origin) cluster(c *common) (source.Foreign, error) {
	if c.serverGiven {
		return nil, cmdutil.Usagef("--server names one source and --from-cluster or --kubeconfig another; give only one")
	}
	client, err := kube.Load(o.kubeconfig, c.Home.KubeContext)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w\n"+
			"Name one with --kubeconfig, or an old controller with --server", err)
	}
	return &source.Cluster{Client: client, FissionNamespace: o.fissionNamespace}, nil
}

// either is the old controller if --server or FISSION_URL names one, and otherwise the cluster.
func (o *origin) either(c *common) (source.Foreign, error) {
	if o.usesCluster() || c.Server == "" {
		return o.cluster(c)
	}
	return source.NewController(c.Server), nil
}
