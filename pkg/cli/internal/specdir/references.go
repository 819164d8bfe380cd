package specdir

import (
	"fmt"

	"fission.local/fission/pkg/server/api"
)

// Link is a field of one object that names another.
type Link struct {
	Field string
	To    Key
}

// Links lists what an object depends on.
func Links(obj api.Object) (links []Link) {
	add := func(field string, kind api.Kind, to api.Reference) {
		if to.Name != "" {
			links = append(links, Link{field, Key{kind, to}})
		}
	}
	beside := func(name string) api.Reference { return api.Reference{Namespace: obj.GetNamespace(), Name: name} }
	switch obj := obj.(type) {
	case *api.Package:
		add("spec.environment.name", api.KindEnvironment, obj.Spec.Environment)
	case *api.Function:
		add("spec.environment.name", api.KindEnvironment, obj.Spec.Environment)
		add("spec.package.packageref.name", api.KindPackage, obj.Spec.Package.PackageRef.Reference)
		for i, secret := range obj.Spec.Secrets {
			add(fmt.Sprintf("spec.secrets[%d].name", i), api.KindSecret, secret)
		}
		for i, configMap := range obj.Spec.ConfigMaps {
			add(fmt.Sprintf("spec.configmaps[%d].name", i), api.KindConfigMap, configMap)
		}
	case *api.CanaryConfig:
		add("spec.trigger", api.KindHTTPTrigger, beside(obj.Spec.Trigger))
	}
	if reference := api.FunctionReferenceOf(obj); reference != nil {
		for _, target := range reference.Targets() {
			field := "spec.functionref.name"
			if reference.Type == api.ReferenceByWeights {
				field = "spec.functionref.functionweights." + target.String()
			}
			add(field, api.KindFunction, beside(target.Function))
		}
	}
	return links
}

func (c *checker) checkReferences() {
	used := map[Key]bool{}
	for _, document := range c.Documents {
		for _, link := range Links(document.Object) {
			used[link.To] = true
			c.checkLink(document, link)
		}
	}
	for _, upload := range c.Uploads {
		if upload.Name != "" && !c.Uses(upload) {
			c.fail(upload.Source, "name", "no package uses %s", upload.Archive().URL)
		}
	}
	for _, document := range c.Documents {
		if key := KeyOf(document.Object); key.Kind == api.KindPackage && !used[key] {
			c.warn(document.Source, "metadata.name", "no function uses %s", key)
		}
	}
}

func (c *checker) checkLink(document *Document, link Link) {
	switch kind := link.To.Kind; {
	case kind == api.KindPackage && link.To.Namespace != document.Object.GetNamespace():
		c.fail(document.Source, "spec.package.packageref.namespace", "a function's package must be in its own namespace, %s", document.Object.GetNamespace())
	case kind == api.KindSecret || kind == api.KindConfigMap || c.objects[link.To] != nil:
	case kind == api.KindEnvironment:
		c.warn(document.Source, link.Field, "%s", c.missing(link.To))
	default:
		c.fail(document.Source, link.Field, "%s", c.missing(link.To))
	}
}

func (c *checker) missing(key Key) string {
	message := key.String() + " is not in the specs"
	var names []string
	for _, document := range c.Documents {
		switch other := KeyOf(document.Object); {
		case other.Kind != key.Kind:
		case other.Name == key.Name:
			return fmt.Sprintf("%s; the one at %s is in namespace %s", message, document.Place("metadata.namespace"), other.Namespace)
		default:
			names = append(names, other.Name)
		}
	}
	return message + didYouMean(key.Name, names)
}
