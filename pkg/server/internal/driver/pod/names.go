package pod

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// Objects outlive the executor that made them, so later releases must go on reading these.
const (
	// deploymentLabel is all that a Deployment of ours selects by. It holds the Deployment's name.
	deploymentLabel = "fission.io/deployment"
	// targetAnnotation names the function, or the revision, that replicas belong to.
	targetAnnotation  = "fission.io/target"
	versionAnnotation = "fission.io/version"
	// inputsAnnotation is a digest of what an object or a template was made from.
	inputsAnnotation = "fission.io/inputs"
	// sharedAnnotation marks a pod that takes many functions.
	sharedAnnotation = "fission.io/shared"
	// executorAnnotation says which run of the executor manages an object. In a
	// template it would roll the pods at each restart.
	executorAnnotation = "fission.io/executor-instance"

	// containerAnnotation names the container that serves requests, for kubectl as well as for us.
	containerAnnotation = "kubectl.kubernetes.io/default-container"
	// evictableAnnotation lets a cluster autoscaler empty a node, although the pod has local storage.
	evictableAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"

	// These have Fission's spelling, which users' selectors and habits rely on.
	functionLabel     = "functionName"
	environmentLabel  = "environmentName"
	executorTypeLabel = "executorType"

	versionVariable = "FISSION_FUNCTION_VERSION"
	sidecarName     = "fission-agent"
)

// kindPod marks the keys of work on one pod. Their Name is the pod's UID.
const kindPod api.Kind = "Pod"

func podKey(pod metav1.Object) api.Key {
	return api.Key{Kind: kindPod, Namespace: pod.GetNamespace(), Name: string(pod.GetUID())}
}

func poolOwner(environment driver.Key) api.Key {
	return api.Key{Kind: api.KindEnvironment, Namespace: environment.Namespace, Name: environment.Name}
}

func replicaOwner(function driver.Key) api.Key {
	return api.Key{Kind: api.KindFunction, Namespace: function.Namespace, Name: function.Name}
}

func keyOf(owner api.Key) driver.Key {
	return driver.Key{Namespace: owner.Namespace, Name: owner.Name}
}

// ownerOf names the pool or the function that an object was made for, if it was made for either.
func ownerOf(obj metav1.Object) (api.Key, bool) {
	if app := obj.GetLabels()[podspec.DataLabel]; app != "" && obj.GetName() == podspec.DataName(app) {
		return api.Key{Kind: kindData, Namespace: obj.GetNamespace(), Name: app}, true
	}
	if target := obj.GetAnnotations()[targetAnnotation]; target != "" {
		return replicaOwner(driver.Key{Namespace: obj.GetNamespace(), Name: target}), true
	}
	environment := obj.GetLabels()[podspec.EnvironmentLabel]
	isPool := environment != "" && obj.GetLabels()[executorTypeLabel] == string(api.PoolManager)
	return poolOwner(driver.Key{Namespace: obj.GetNamespace(), Name: environment}), isPool
}

// objectName is the name of an owner's Deployment, Service and autoscaler. Its digest keeps it
// apart from users' own objects, and from those of an owner whose long name begins alike.
func objectName(owner api.Key) string {
	name := "fn-" + strings.Replace(owner.Name, "@", "-v", 1)
	if owner.Kind == api.KindEnvironment {
		name = "pool-" + owner.Name
	}
	return name[:min(len(name), 38)] + "-" + digest(owner.Name)[:8]
}

func digest(parts ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(parts) // They are all API types.
	return hex.EncodeToString(hash.Sum(nil)[:12])
}
