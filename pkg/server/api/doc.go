// Package api holds the fission.io/v1 types, their defaults and validation, and the
// client of the controller's REST API. Field names keep Fission's irregular spellings,
// so that existing YAML and scripts go on working.
//
// +groupName=fission.io
// +versionName=v1
// +kubebuilder:validation:Optional
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.
