# Patches to kubeadm's configuration. With one control plane there is no leader to elect, which
# would delay every start, and no crowd for client-side rate limits to protect it from.
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
controllerManager:
  extraArgs: {leader-elect: "false", kube-api-qps: "500", kube-api-burst: "1000"}
scheduler:
  extraArgs: {leader-elect: "false"}
---
# The same for Kubernetes 1.36 and later. A list replaces kind's own, hence the last argument.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
controllerManager:
  extraArgs:
    - {name: leader-elect, value: "false"}
    - {name: kube-api-qps, value: "500"}
    - {name: kube-api-burst, value: "1000"}
    - {name: enable-hostpath-provisioner, value: "true"}
scheduler:
  extraArgs:
    - {name: leader-elect, value: "false"}
---
kind: KubeletConfiguration
maxPods: 250
serializeImagePulls: false
registryPullQPS: 0
---
kind: KubeProxyConfiguration
iptables: {minSyncPeriod: 100ms}
