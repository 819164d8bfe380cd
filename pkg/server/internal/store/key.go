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

// References lists the objects that obj names, whether or not they exist.
func References(obj api.Object) []Key {
	var keys []Key
	add := func(kind api.Kind, namespace, name string) {
		if name != "" {
			keys = append(keys, Key{kind, namespace, name})
		}
	}
	addFunction := func(spec *api.FunctionSpec) {
		add(api.KindEnvironment, spec.Environment.Namespace, spec.Environment.Name)
		for _, secret := range spec.Secrets {
			add(api.KindSecret, secret.Namespace, secret.Name)
		}
		for _, configMap := range spec.ConfigMaps {
			add(api.KindConfigMap, configMap.Namespace, configMap.Name)
		}
	}
	switch obj := obj.(type) {
	case *api.Function:
		addFunction(&obj.Spec)
		add(api.KindPackage, obj.Spec.Package.PackageRef.Namespace, obj.Spec.Package.PackageRef.Name)
	case *api.FunctionRevision:
		addFunction(&obj.Spec.Function)
		add(api.KindFunction, obj.Namespace, obj.Spec.FunctionName)
	case *api.Package:
		add(api.KindEnvironment, obj.Spec.Environment.Namespace, obj.Spec.Environment.Name)
	case *api.MessageQueueTrigger:
		add(api.KindSecret, obj.Namespace, obj.Spec.Secret)
	case *api.CanaryConfig:
		add(api.KindHTTPTrigger, obj.Namespace, obj.Spec.Trigger)
	}
	if reference := api.FunctionReferenceOf(obj); reference != nil {
		for _, target := range reference.Targets() {
			add(api.KindFunction, obj.GetNamespace(), target.Function)
			if target.Revision != 0 {
				add(api.KindFunctionRevision, obj.GetNamespace(), target.RevisionName())
			}
		}
	}
	return keys
}
