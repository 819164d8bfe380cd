// Package install puts the manifests on a cluster, waits for them, and takes them off again.
package install

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"fission.local/fission/internal/kube"
	"fission.local/fission/manifests"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// The node ports of a kind cluster's Services.
const (
	RouterNodePort     = 30080
	ControllerNodePort = 30081
	HTTPSNodePort      = 30443
	// KindDataFolder must exist on a kind cluster's first node.
	KindDataFolder = "/var/lib/fission"
)

// Options configure an installation. The cluster remembers them.
type Options struct {
	Choices
	// Protocol is the api.Protocol of the program that last installed.
	Protocol int `json:"protocol,omitempty"`
	// Kind is set for a cluster that "fission up" made.
	Kind bool `json:"kind,omitempty"`
	// NodeFolder is as in server.ClusterConfig.
	NodeFolder string `json:"-"`
	// Architecture is that of the nodes which our pods run on. It is empty if any will do.
	Architecture string `json:"architecture,omitempty"`
	// TelemetryInSecret is what the ConfigMap has in place of the setting Telemetry.
	TelemetryInSecret bool `json:"telemetryInSecret,omitempty"`
	// PrefixClaim holds for one installation or upgrade alone.
	PrefixClaim server.PrefixClaim `json:"-"`
}

// Choices are the options that are the user's to make. Zero stands for the default.
type Choices struct {
	server.Settings
	Image string `json:"image,omitempty"`
	// Registry is where the image was pushed.
	Registry          string             `json:"registry,omitempty"`
	ImagePullSecret   string             `json:"imagePullSecret,omitempty"`
	RouterReplicas    int                `json:"routerReplicas,omitempty"`
	RouterServiceType corev1.ServiceType `json:"routerServiceType,omitempty"`
	StorageClass      string             `json:"storageClass,omitempty"`
	StorageSize       string             `json:"storageSize,omitempty"`
	// These are as in server.ClusterConfig.
	OpenShift bool `json:"openShift,omitempty"`
	HA        bool `json:"ha,omitempty"`
	server.SharedStorage
	// NATSSingleServer is as in server.StorageJob.
	NATSSingleServer bool `json:"natsSingleServer,omitempty"`
}

type object = unstructured.Unstructured

const (
	kindCRD        = "CustomResourceDefinition"
	kindClaim      = "PersistentVolumeClaim"
	kindDeployment = "Deployment"

	settingsName = "settings"
	claimName    = "archives"
	optionsKey   = "options.json"
	// digestAnnotation restarts the pods when what they read at their start has changed.
	digestAnnotation = "fission.io/config"
)

// Export writes the manifests as one YAML stream.
func Export(w io.Writer, options Options) error {
	objects, err := render(options, "")
	if err != nil {
		return err
	}
	for _, obj := range objects {
		text, err := yaml.Marshal(obj.Object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

// render returns the objects of an installation, in the order of their stages. A change
// of tokensUID restarts the pods.
func render(options Options, tokensUID string) ([]*object, error) {
	options.Protocol = api.Protocol
	options.exposeRouters()
	objects, err := load(options)
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(options.withoutTelemetry().config(objects))
	if err != nil {
		return nil, err
	}
	remembered, err := json.Marshal(options.withoutTelemetry())
	if err != nil {
		return nil, err
	}
	set(named(objects, "ConfigMap", settingsName),
		map[string]any{"config.json": string(config), optionsKey: string(remembered)}, "data")
	set(named(objects, kindDeployment, kube.Router), int64(options.RouterReplicas), "spec", "replicas")
	set(named(objects, "Service", kube.Router), string(options.RouterServiceType), "spec", "type")
	options.addHTTPSPort(named(objects, "Service", kube.Router))
	set(named(objects, kindClaim, claimName), options.StorageClass, "spec", "storageClassName")
	set(named(objects, kindClaim, claimName), options.StorageSize, "spec", "resources", "requests", "storage")
	if options.Telemetry != "" {
		objects = append(objects, options.telemetryObject())
	}
	digest := sha256.Sum256(append(config, tokensUID+options.Telemetry...))
	for _, obj := range objects {
		set(obj, kube.FieldManager, "metadata", "labels", kube.InstalledLabel)
		switch obj.GetKind() {
		case kindCRD:
			admitOldFields(obj)
		case kindDeployment:
			err = errors.Join(err, options.fillDeployment(obj, fmt.Sprintf("%.8x", digest)))
		}
	}
	objects = slices.DeleteFunc(objects, func(obj *object) bool { return options.HA && obj.GetKind() == kindClaim })
	slices.SortStableFunc(objects, func(a, b *object) int { return stage(a) - stage(b) })
	return objects, err
}

func (o Options) config(objects []*object) server.ClusterConfig {
	address := func(service, byName string) string {
		if ip, _, _ := unstructured.NestedString(named(objects, "Service", service).Object, "spec", "clusterIP"); ip != "" {
			return "http://" + ip
		}
		return byName
	}
	if !o.Kind {
		o.Exposed = o.RouterServiceType != corev1.ServiceTypeClusterIP
	}
	if !o.HTTPS.On {
		o.HTTPS = server.HTTPS{} // What is only remembered must not restart the pods.
	}
	return server.ClusterConfig{
		Settings: o.Settings, Image: o.Image, ImagePullSecret: o.ImagePullSecret, Local: o.Kind,
		OpenShift: o.OpenShift, HA: o.HA, SharedStorage: o.SharedStorage, NodeFolder: o.NodeFolder,
		ControllerURL: address(kube.Controller, kube.ControllerURL),
		ExecutorURL:   address(kube.Executor, kube.ExecutorURL),
		RouterURL:     address("router-internal", kube.RouterInternalURL),
	}
}

func load(options Options) ([]*object, error) {
	files, err := fs.Glob(manifests.Files, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	files = append(files, "namespace.yaml", "rbac.yaml",
		"settings.yaml", "controller.yaml", "executor.yaml", "router.yaml")
	if options.Kind {
		files = append(files, "kind.yaml")
	} else {
		files = append(files, "network.yaml")
	}
	if options.HA {
		files = append(files, "ha.yaml")
	}
	var objects []*object
	for _, name := range files {
		file, err := manifests.Files.Open(name)
		if err != nil {
			return nil, err
		}
		for decoder := utilyaml.NewYAMLToJSONDecoder(file); ; {
			obj := &object{}
			if err := decoder.Decode(obj); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("manifests/%s: %w", name, err)
			}
			if earlier := named(objects, obj.GetKind(), obj.GetName()); earlier != nil {
				maps.Copy(child(earlier.Object, "spec"), child(obj.Object, "spec"))
			} else {
				objects = append(objects, obj)
			}
		}
	}
	return objects, nil
}

func named(objects []*object, kind, name string) *object {
	for _, obj := range objects {
		if obj.GetKind() == kind && obj.GetName() == name {
			return obj
		}
	}
	return nil
}

// child returns the map at a path, and makes it if need be.
func child(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		if fields[name] == nil {
			fields[name] = map[string]any{}
		}
		fields = fields[name].(map[string]any)
	}
	return fields
}

// set changes a field, unless value is zero: then the manifest's own value stands.
func set(obj *object, value any, path ...string) {
	if !reflect.ValueOf(value).IsZero() {
		child(obj.Object, path[:len(path)-1]...)[path[len(path)-1]] = value
	}
}
