package controller

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/workload"
)

// contentDigest identifies what a user has stated about an object, which may be nil. A build does not change it.
// It may stand for a Secret's values, so it goes nowhere that those do not.
func contentDigest(obj api.Object) string {
	if obj == nil {
		return ""
	}
	switch obj := shown(obj.DeepCopyObject().(api.Object)).(type) {
	case *corev1.Secret:
		return digestOf(corev1.Secret{Data: obj.Data})
	case *corev1.ConfigMap:
		return digestOf(corev1.ConfigMap{Data: obj.Data, BinaryData: obj.BinaryData})
	case *api.Package:
		return codeDigest(obj)
	default:
		return digestOf(reflect.ValueOf(obj).Elem().FieldByName("Spec").Interface())
	}
}

func codeDigest(pkg *api.Package) string {
	code := pkg.Spec.Source
	if code.Empty() {
		code = pkg.Spec.Deployment
	}
	return digestOf(cmp.Or(code.SHA256(), code.URL), code.OCI, pkg.Spec.BuildCommand, pkg.Spec.Directory)
}

// functionDigest identifies a function's code and those settings that need a new instance. It is "" for anything else.
func functionDigest(cache *store.Cache, key api.Key) string {
	fn, ok := cache.Metadata(key).(*api.Function)
	if !ok {
		return ""
	}
	code, _ := cache.Lookup(fn.Spec.Package.PackageRef.Key(api.KindPackage)).(*api.Package)
	if code == nil {
		code = &api.Package{}
	}
	return digestOf(fn.UID, workload.WithScaling(fn.Spec, &api.FunctionSpec{}), codeDigest(code))
}

func digestOf(parts ...any) string {
	text, _ := json.Marshal(parts) // The parts are API types, which always encode.
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}
