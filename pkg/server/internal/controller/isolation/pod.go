package isolation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The fields of a pod that a deployer may set, with all below them, or with only the value after "=". A field that
// Kubernetes adds is refused until it is listed. They stay within the "baseline" level of Pod Security, and leave out
// what that allows and a namespace does not contain: identities, claims, nodes and priorities.
const (
	podFields = `imagePullSecrets restartPolicy terminationGracePeriodSeconds nodeSelector affinity.nodeAffinity
		topologySpreadConstraints dnsPolicy dnsConfig hostAliases shareProcessNamespace enableServiceLinks os resources
		volumes.name volumes.emptyDir volumes.secret volumes.configMap volumes.downwardAPI
		securityContext.runAsUser securityContext.runAsGroup securityContext.runAsNonRoot securityContext.fsGroup
		securityContext.fsGroupChangePolicy securityContext.supplementalGroups
		securityContext.seccompProfile.type=RuntimeDefault securityContext.appArmorProfile.type=RuntimeDefault`
	containerFields = `name image imagePullPolicy command args workingDir env envFrom resources.limits resources.requests
		ports.name ports.containerPort ports.protocol restartPolicy terminationMessagePath terminationMessagePolicy
		livenessProbe readinessProbe startupProbe lifecycle stdin tty
		volumeMounts.name volumeMounts.mountPath volumeMounts.readOnly volumeMounts.subPath
		securityContext.runAsUser securityContext.runAsGroup securityContext.runAsNonRoot
		securityContext.readOnlyRootFilesystem securityContext.capabilities.drop
		securityContext.capabilities.add=NET_BIND_SERVICE
		securityContext.seccompProfile.type=RuntimeDefault securityContext.appArmorProfile.type=RuntimeDefault`
)

// ownPrefix begins the names of what the platform adds to a pod. On a local cluster, one such volume is the node's
// copy of this program, which every other pod runs.
const ownPrefix = "fission"

func checkPod(path string, pod *corev1.PodSpec) error {
	if pod == nil {
		return nil
	}
	for i := range pod.InitContainers {
		if err := checkContainer(path+".initContainers", &pod.InitContainers[i]); err != nil {
			return err
		}
	}
	for i := range pod.Containers {
		if err := checkContainer(path+".containers", &pod.Containers[i]); err != nil {
			return err
		}
	}
	rest := *pod
	rest.InitContainers, rest.Containers = nil, nil
	return checkFields(path, rest, podFields)
}

func checkContainer(path string, container *corev1.Container) error {
	if container == nil {
		return nil
	}
	for _, mount := range container.VolumeMounts {
		if strings.HasPrefix(mount.Name, ownPrefix) {
			return forAdmins(fmt.Sprintf("%s.volumeMounts of a volume whose name begins with %q", path, ownPrefix))
		}
	}
	return checkFields(path, container, containerFields)
}

func checkFields(path string, value any, allowed string) error {
	var tree any
	text, _ := json.Marshal(value) // An API type always encodes.
	_ = json.Unmarshal(text, &tree)
	if field := firstUnlisted("", tree, strings.Fields(allowed)); field != "" {
		return forAdmins(path + "." + field)
	}
	return nil
}

// firstUnlisted returns the path of a value that is set and not allowed, or "". Paths have no indexes.
func firstUnlisted(path string, tree any, allowed []string) string {
	switch tree := tree.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			if found := firstUnlisted(strings.TrimPrefix(path+"."+name, "."), tree[name], allowed); found != "" {
				return found
			}
		}
		return ""
	case []any:
		for _, item := range tree {
			if found := firstUnlisted(path, item, allowed); found != "" {
				return found
			}
		}
		return ""
	}
	covers := func(field string) bool {
		return field == path || strings.HasPrefix(path, field+".") || field == fmt.Sprint(path, "=", tree)
	}
	// A probe or a hook with a host has the node itself make the request.
	fromNode := strings.HasSuffix(path, ".httpGet.host") || strings.HasSuffix(path, ".tcpSocket.host")
	if tree == nil || tree == "" || tree == false || !fromNode && slices.ContainsFunc(allowed, covers) {
		return ""
	}
	return path
}
