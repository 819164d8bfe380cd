package store

import (
	"fission.local/fission/pkg/server/api"
)

// References lists the objects that obj names and Fission reads, whether or not they exist.
func References(obj api.Object) (keys []api.Key) {
	for _, link := range api.Links(obj) {
		if !link.InPod {
			keys = append(keys, link.Key(link.Kind))
		}
	}
	return keys
}
