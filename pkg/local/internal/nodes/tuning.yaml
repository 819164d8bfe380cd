# Patches to kubeadm's configuration. With one control plane there is no leader to elect, which
# would delay every start, and no crowd for client-side rate limits to protect it from.
# Without an apiVersion, kind fits a patch to the format of each Kubernetes release.
kind: ClusterConfiguration
controllerManager:
  extraArgs: {leader-elect: "false", kube-api-qps: "500", kube-api-burst: "1000"}
scheduler:
  extraArgs: {leader-elect: "false"}
---
kind: KubeletConfiguration
maxPods: 250
serializeImagePulls: false
registryPullQPS: 0
---
kind: KubeProxyConfiguration
iptables: {minSyncPeriod: 100ms}
