package api

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Writes says what becomes of files that a function writes in its folder.
type Writes string

// The values of Writes.
const (
	// KeepWrites has the files outlast every instance and release.
	KeepWrites Writes = "keep"
	// DiscardWrites makes the folder private scratch space.
	DiscardWrites Writes = "discard"
	// RefuseWrites makes the folder read-only.
	RefuseWrites Writes = "refuse"
)

// DataVolume is the PersistentVolumeClaim of a function that keeps its writes.
type DataVolume struct {
	// Size is a quantity such as 10Gi.
	Size         string `json:"size,omitempty"`
	StorageClass string `json:"storageClass,omitempty"`
}

// KeepsData reports whether the function has lasting data, which one release at a time may hold.
func (s *FunctionSpec) KeepsData() bool { return s.Writes == KeepWrites }

func (s *FunctionSpec) validateWrites(path *field.Path) field.ErrorList {
	return validateChoice(path.Child("writes"), s.Writes, KeepWrites, DiscardWrites, RefuseWrites)
}
