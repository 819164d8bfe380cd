package manifests

import (
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

type schema struct {
	Properties map[string]schema
	Items      *schema
}

// Kubernetes silently drops a field that a CRD lacks.
func TestCRDsHoldEveryField(t *testing.T) {
	for _, kind := range api.Kinds() {
		if kind.Resource().Group == "" {
			continue
		}
		text, err := Files.ReadFile("crds/fission.io_" + kind.Resource().Resource + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		var crd struct {
			Spec struct {
				Versions []struct {
					Schema struct{ OpenAPIV3Schema schema }
				}
			}
		}
		if err := yaml.Unmarshal(text, &crd); err != nil {
			t.Fatal(err)
		}
		checkFields(t, string(kind), reflect.TypeOf(kind.New()), crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}

func checkFields(t *testing.T, path string, goType reflect.Type, has schema) {
	switch {
	case goType.Kind() == reflect.Pointer:
		checkFields(t, path, goType.Elem(), has)
	case goType.Kind() == reflect.Slice && has.Items != nil:
		checkFields(t, path, goType.Elem(), *has.Items)
	case goType.Kind() == reflect.Struct && goType.PkgPath() == reflect.TypeFor[api.Function]().PkgPath():
		for field := range goType.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property, ok := has.Properties[name]; ok {
				checkFields(t, path+"."+name, field.Type, property)
			} else if name == "" {
				checkFields(t, path, field.Type, has)
			} else {
				t.Errorf("the CRD lacks %s.%s; run go generate ./manifests", path, name)
			}
		}
	}
}
