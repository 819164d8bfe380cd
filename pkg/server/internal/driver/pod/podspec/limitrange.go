package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Fit brings what a container of ours states within a namespace's LimitRanges. What it leaves out gets their defaults.
func Fit(container *corev1.Container, ranges []*corev1.LimitRange) {
	container.Resources = *container.Resources.DeepCopy()
	requests, limits := container.Resources.Requests, container.Resources.Limits
	for _, limitRange := range ranges {
		for _, rule := range limitRange.Spec.Limits {
			if rule.Type != corev1.LimitTypeContainer {
				continue
			}
			for name, request := range requests {
				limit, limited := limits[name]
				if limited {
					limit = clamp(limit, rule, name)
					limits[name] = limit
				} else {
					limit = rule.Default[name]
				}
				if ratio := rule.MaxLimitRequestRatio[name]; !ratio.IsZero() {
					least := (limit.MilliValue()*1000-1)/ratio.MilliValue() + 1
					request = *resource.NewMilliQuantity(max(request.MilliValue(), least), request.Format)
				}
				if request = clamp(request, rule, name); !limit.IsZero() && request.Cmp(limit) > 0 {
					request = limit
				}
				requests[name] = request
			}
		}
	}
}

func clamp(value resource.Quantity, rule corev1.LimitRangeItem, name corev1.ResourceName) resource.Quantity {
	if least, set := rule.Min[name]; set && value.Cmp(least) < 0 {
		return least
	}
	if most, set := rule.Max[name]; set && value.Cmp(most) > 0 {
		return most
	}
	return value
}
