// Package server starts the components of an installation: all of them in one process
// for an embedded cluster, or one in each pod on Kubernetes.
package server

import (
	"strings"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
)

// Limits are an installation's adjustable bounds. Zero stands for the default.
type Limits = limits.Limits

// Settings are what a user can choose for an installation on either backend.
type Settings struct {
	Limits Limits `json:"limits,omitzero"`
	// WorkflowURL is the workflow API server behind /proxy/workflows-apiserver/.
	WorkflowURL string `json:"workflowURL,omitempty"`
	// MetricsAddress is where an embedded server serves /metrics, if anywhere. Pods always serve it on port 9090.
	MetricsAddress string `json:"metricsAddress,omitempty"`
	// WatchAnyNamespace lets a watch trigger read a namespace other than its own.
	WatchAnyNamespace bool `json:"watchAnyNamespace,omitempty"`
	// RoutesOnly closes /fission-function/ on a local cluster's public port. Elsewhere it is always closed.
	RoutesOnly bool `json:"routesOnly,omitempty"`
	// Exposed is set if other machines can reach the router without passing a proxy. It follows from where that listens.
	Exposed bool `json:"exposed,omitempty"`
	// TrustedProxies are the peers whose Forwarded and X-Forwarded-* headers are passed on, as networks in CIDR
	// notation with commas between. With none, those are all peers, unless the router is exposed.
	TrustedProxies string `json:"trustedProxies,omitempty"`
	// HTTPS gives the routes' hosts certificates.
	HTTPS HTTPS `json:"https,omitzero"`
	// RouterLogin turns on the router's login. It names a Secret with a username and a password, as [NAMESPACE/]NAME.
	RouterLogin string `json:"routerLogin,omitempty"`
	// KafkaBrokers is where the Kafka triggers that name no servers read from, as host:port with commas between.
	KafkaBrokers string `json:"kafkaBrokers,omitempty"`
	// BuildProxy is the URL of the HTTP proxy through which builds download, except from the hosts in BuildNoProxy.
	BuildProxy   string `json:"buildProxy,omitempty"`
	BuildNoProxy string `json:"buildNoProxy,omitempty"`
	// AllowPaths are further folders that an embedded cluster's functions and builds may write in, one in each line.
	AllowPaths string `json:"allowPaths,omitempty"`
	// Telemetry holds the OTEL_ variables of the OpenTelemetry SDK, as lines of NAME=VALUE.
	Telemetry string `json:"telemetry,omitempty"`
}

func (s Settings) brokers() brokers.Defaults { return brokers.Defaults{KafkaBrokers: s.KafkaBrokers} }

// buildVariables has both letter cases, as the tools differ in which they read.
func (s Settings) buildVariables() (variables []string) {
	for _, variable := range [][2]string{
		{"HTTP_PROXY", s.BuildProxy}, {"HTTPS_PROXY", s.BuildProxy}, {"NO_PROXY", s.BuildNoProxy},
	} {
		if name, value := variable[0], variable[1]; value != "" {
			variables = append(variables, name+"="+value, strings.ToLower(name)+"="+value)
		}
	}
	return variables
}

func (s Settings) loginSecret() api.Reference {
	if namespace, name, qualified := strings.Cut(s.RouterLogin, "/"); qualified {
		return api.Reference{Namespace: namespace, Name: name}
	}
	return api.Reference{Namespace: "default", Name: s.RouterLogin}
}

// EmbeddedConfig configures an EmbeddedServer.
type EmbeddedConfig struct {
	Settings
	// Dir holds all the state. Only one server may use it at a time.
	Dir string `json:"dir"`
	// Home is a folder around Dir that functions and builds must not read either.
	Home string `json:"home,omitempty"`
	// RouterAddress is where the router listens, as host:port. Port 0 takes any free one.
	RouterAddress string `json:"routerAddress"`
}

// Endpoints says how to reach a running embedded server.
type Endpoints struct {
	RouterURL     string `json:"routerURL"`
	ControllerURL string `json:"controllerURL"`
	Token         string `json:"token"`
}

// ClusterConfig is what every component on Kubernetes reads from the mounted ConfigMap.
type ClusterConfig struct {
	Settings
	// Image is the server image, from which function and build pods take this program.
	Image           string `json:"image"`
	ImagePullSecret string `json:"imagePullSecret,omitempty"`
	// NodeFolder, if set, is where every node has the image's files, so that functions' pods need not copy them.
	NodeFolder string `json:"nodeFolder,omitempty"`
	// Local is set for a cluster on the user's own machine, whose public port serves /fission-function/ too.
	Local bool `json:"local,omitempty"`
	// OpenShift leaves the pods' user and group to the cluster.
	OpenShift bool `json:"openShift,omitempty"`
	// HA is set if each component has several replicas, which use SharedStorage in place of a volume.
	HA bool `json:"ha,omitempty"`
	SharedStorage
	// These lead to the components' Services. RouterURL is that of the internal listener.
	ControllerURL string `json:"controllerURL"`
	ExecutorURL   string `json:"executorURL"`
	RouterURL     string `json:"routerURL"`
}

// SharedStorage is where an installation keeps its data if no node may hold the only copy.
type SharedStorage struct {
	// Archives is s3://BUCKET/PREFIX, for archives and logs. S3Endpoint is the server's URL, unless that is Amazon's.
	Archives   string `json:"archives,omitempty"`
	S3Endpoint string `json:"s3Endpoint,omitempty"`
	S3Region   string `json:"s3Region,omitempty"`
	// NATS has the URLs of a cluster for topics, asynchronous calls, runs and keyed state, with commas between.
	NATS string `json:"nats,omitempty"`
	// These name Secrets in the components' namespace. Without the first, the pod's own identity is used.
	S3Secret   string `json:"s3Secret,omitempty"`
	NATSSecret string `json:"natsSecret,omitempty"`
}

// StockImage is the image that a built-in runtime runs on in a pod.
func StockImage(runtime api.Builtin) string { return runtimes.Get(runtime).Image }
