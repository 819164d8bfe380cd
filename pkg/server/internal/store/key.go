package store

import (
	"fission.local/fission/pkg/server/api"
)

// Key identifies an object.
type Key = api.Key

// KeyOf returns the key of obj.
func KeyOf(obj api.Object) Key { return api.KeyOf(obj) }

// References lists the objects that obj names and Fission reads, whether or not they exist.
func References(obj api.Object) (keys []Key) {
	for _, link := range api.Links(obj) {
		if !link.InPod {
			keys = append(keys, link.Key(link.Kind))
		}
	}
	return keys
}
