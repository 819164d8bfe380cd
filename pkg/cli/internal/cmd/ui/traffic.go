package ui

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
)

func byFunction(all []api.Traffic) map[types.NamespacedName]api.Traffic {
	indexed := map[types.NamespacedName]api.Traffic{}
	for _, traffic := range all {
		indexed[types.NamespacedName{Namespace: traffic.Namespace, Name: traffic.Function}] = traffic
	}
	return indexed
}

// quantity fits in four characters.
func quantity(count float64) string {
	switch {
	case count >= 1e6:
		return fmt.Sprintf("%.0fM", count/1e6)
	case count >= 1e4:
		return fmt.Sprintf("%.0fk", math.Floor(count/1e3))
	}
	return fmt.Sprintf("%.0f", count)
}
