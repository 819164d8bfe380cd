// Package manifests holds the Kubernetes objects of an installation, as plain YAML.
package manifests

import "embed"

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd:maxDescLen=0 paths=../pkg/server/api output:crd:dir=crds

// Files holds the CRDs under crds/, the components, and in kind.yaml what a kind cluster adds.
//
//go:embed *.yaml crds/*.yaml
var Files embed.FS
