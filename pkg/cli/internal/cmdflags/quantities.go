package cmdflags

import (
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"fission.local/fission/pkg/cli/internal/cmdutil"
)

// ResourceFlags are --mincpu, --maxcpu, --minmemory and --maxmemory.
type ResourceFlags struct {
	flags                                *pflag.FlagSet
	minCPU, maxCPU, minMemory, maxMemory uint32
}

// Add adds the flags to a command.
func (r *ResourceFlags) Add(flags *pflag.FlagSet) {
	r.flags = flags
	flags.Uint32Var(&r.minCPU, "mincpu", 0, "CPU to reserve, in `millicores`")
	flags.Uint32Var(&r.maxCPU, "maxcpu", 0, "CPU limit, in `millicores` (default --mincpu)")
	flags.Uint32Var(&r.minMemory, "minmemory", 0, "Memory to reserve, in `MiB`")
	flags.Uint32Var(&r.maxMemory, "maxmemory", 0, "Memory limit, in `MiB` (default --minmemory)")
}

// Given reports whether any of the flags was.
func (r *ResourceFlags) Given() bool {
	return len(cmdutil.Changed(r.flags, "mincpu", "maxcpu", "minmemory", "maxmemory")) > 0
}

// Apply changes the requests and limits that the flags name. Zero removes one.
func (r *ResourceFlags) Apply(resources *corev1.ResourceRequirements) {
	cpu := func(millicores uint32) *resource.Quantity {
		return resource.NewMilliQuantity(int64(millicores), resource.DecimalSI)
	}
	memory := func(mebibytes uint32) *resource.Quantity {
		return resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI)
	}
	r.apply(resources, corev1.ResourceCPU, cpu(r.minCPU), cpu(r.maxCPU))
	r.apply(resources, corev1.ResourceMemory, memory(r.minMemory), memory(r.maxMemory))
}

func (r *ResourceFlags) apply(
	resources *corev1.ResourceRequirements, name corev1.ResourceName, request, limit *resource.Quantity,
) {
	requested := r.flags.Changed("min" + string(name))
	if requested {
		setQuantity(&resources.Requests, name, request)
	}
	if r.flags.Changed("max" + string(name)) {
		setQuantity(&resources.Limits, name, limit)
	} else if requested && resources.Limits.Name(name, resource.DecimalSI).IsZero() {
		setQuantity(&resources.Limits, name, request)
	}
}

func setQuantity(list *corev1.ResourceList, name corev1.ResourceName, quantity *resource.Quantity) {
	switch {
	case quantity.IsZero():
		delete(*list, name)
	case *list == nil:
		*list = corev1.ResourceList{name: *quantity}
	default:
		(*list)[name] = *quantity
	}
}
