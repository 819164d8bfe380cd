package api

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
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

// DefaultDataSize is that of a DataVolume that states none.
const DefaultDataSize = "5Gi"

// DataVolume is the PersistentVolumeClaim of a function that keeps its writes.
type DataVolume struct {
	// Size is a quantity such as 10Gi.
	Size         string `json:"size,omitempty"`
	StorageClass string `json:"storageClass,omitempty"`
}

// Validate checks a volume that is not part of a function.
func (v DataVolume) Validate() error { return v.validate(field.NewPath("data")).ToAggregate() }

func (v DataVolume) validate(path *field.Path) (problems field.ErrorList) {
	if v.Size != "" {
		size, err := resource.ParseQuantity(v.Size)
		problems = check(err == nil && size.Value() >= 1<<20, path.Child("size"), v.Size, "must be a size such as 10Gi")
	}
	if v.StorageClass != "" {
		problems = append(problems, validateDottedName(path.Child("storageClass"), v.StorageClass)...)
	}
	return problems
}

// KeepsData reports whether the function has lasting data, which one release at a time may hold.
func (s *FunctionSpec) KeepsData() bool { return s.Writes == KeepWrites }

func (s *FunctionSpec) validateWrites(path *field.Path) field.ErrorList {
	writes := path.Child("writes")
	if !s.KeepsData() {
		return slices.Concat(
			validateChoice(writes, s.Writes, KeepWrites, DiscardWrites, RefuseWrites),
			check(s.Data == DataVolume{}, path.Child("data"), field.OmitValueType{},
				"only a function with --writes keep has a volume"))
	}
	const one = "a function that keeps its writes (--writes keep) has one instance, so it cannot have "
	scaling, strategy := path.Child("InvokeStrategy", "ExecutionStrategy"), &s.InvokeStrategy.ExecutionStrategy
	replicas := s.Executor() != PoolManager
	return slices.Concat(
		s.Data.validate(path.Child("data")),
		check(s.Executor() != Container, writes, s.Writes,
			"a container function cannot keep its writes; mount a volume in its podspec"),
		check(replicas || s.Concurrency <= 1, path.Child("concurrency"), s.Concurrency, one+"a --concurrency above 1"),
		check(replicas || s.RetainPods <= 1, path.Child("retainPods"), s.RetainPods, one+"--retainpods above 1"),
		check(!replicas || strategy.MaxScale <= 1, scaling.Child("MaxScale"), strategy.MaxScale,
			one+"more replicas (--minscale, --maxscale)"),
		check(!replicas || strategy.TargetCPUPercent == 0 && len(strategy.Metrics) == 0, scaling,
			field.OmitValueType{}, one+"an autoscaler (--targetcpu)"),
		check(!s.OnceOnly, path.Child("onceOnly"), s.OnceOnly, one+"--onceonly"))
}
