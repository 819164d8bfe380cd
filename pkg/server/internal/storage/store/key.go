package store

import (
	"fission.local/fission/pkg/server/api"
)

// Key identifies an object.
type Key struct {
	Kind      api.Kind `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
}

// KeyOf returns the key of obj.
func KeyOf(obj api.Object) Key { return Key{api.KindOf(obj), obj.GetNamespace(), obj.GetName()} }

func (k Key) String() string { return string(k.Kind) + "/" + k.Namespace + "/" + k.Name }

// References lists the objects that obj names and Fission reads, whether or not they exist.
func References(obj api.Object) (keys []Key) {
	for _, link := range api.Links(obj) {
		if !link.InPod {
			keys = append(keys, Key{link.Kind, link.Namespace, link.Name})
		}
	}
	return keys
}
