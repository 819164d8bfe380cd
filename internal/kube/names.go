package kube

// The names that the manifests give to the parts of an installation.
const (
	// Namespace holds the components.
	Namespace = "fission"
	// FieldManager owns the fields that we write.
	FieldManager = "fission"

	// ComponentLabel is on each control pod. Its value is also the name of the pod's
	// Deployment, Service, ServiceAccount and container, and its role.
	ComponentLabel = "fission.io/component"
	Controller     = "controller"
	Executor       = "executor"
	Router         = "router"

	// ManagedLabel, with the value "true", is on all that the components make in any namespace:
	// pods, Deployments, Services and so on. NetworkPolicies select by it, and so does uninstall.
	ManagedLabel = "fission.io/managed"

	// LostLabel marks the pods of a node that has gone. With high availability, ours keep away from such a pod's node.
	LostLabel = "fission.io/lost"
	// InstalledLabel, with the value FieldManager, is on all that the installer makes.
	InstalledLabel = "app.kubernetes.io/managed-by"

	// Program is where the server image holds this program. It is the image's entrypoint.
	Program = "/fission"
	// User is the user and group that the server image runs as.
	User = 65532

	// StorageJob is the role of the pod that checks shared storage, and copies a volume there.
	StorageJob = "storage"
	// PodIPVariable tells the program in a pod its address.
	PodIPVariable = "FISSION_POD_IP"

	// TokenSecret holds the credential of the API under APIToken, and the one that the
	// components show each other under InternalToken.
	TokenSecret   = "tokens"
	APIToken      = "api"
	InternalToken = "internal"
)

// The ports that control pods listen on.
const (
	ControllerPort     = 8080
	ExecutorPort       = 8080
	RouterPort         = 8888
	RouterHTTPSPort    = 8443
	RouterInternalPort = 8889
	MetricsPort        = 9090
	// LeaderPort is where the replicas of the controller or the executor reach the one that leads.
	LeaderPort = 8081
)

// The components' Services, as pods of any namespace reach them.
const (
	ControllerURL     = "http://controller.fission.svc"
	ExecutorURL       = "http://executor.fission.svc"
	RouterInternalURL = "http://router-internal.fission.svc"
)

// TelemetryVariable gives a component's pod the OTEL_ variables, as lines of NAME=VALUE, from a Secret.
const TelemetryVariable = "FISSION_TELEMETRY"
