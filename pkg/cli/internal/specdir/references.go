package specdir

import (
	"fmt"

	"fission.local/fission/pkg/server/api"
)

// Link is a field of one object that names another.
type Link struct {
	Field    string
	To       api.Key
	Optional bool
}

// Links lists the objects that obj names and Fission reads.
func Links(obj api.Object) (links []Link) {
	for _, link := range api.Links(obj) {
		if !link.InPod {
			links = append(links, Link{link.Field, link.Key(link.Kind), link.Optional})
		}
	}
	return links
}

// ClusterOnly reports whether the link leads to a kind that specs use and only a cluster holds.
func (l Link) ClusterOnly() bool {
	return l.To.Kind == api.KindSecret || l.To.Kind == api.KindConfigMap || l.To.Kind == api.KindFunctionRevision
}

func (c *checker) checkReferences() {
	used := map[api.Key]bool{}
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
		if key := api.KeyOf(document.Object); key.Kind == api.KindPackage && !used[key] {
			c.warn(document.Source, "metadata.name", "no function uses %s", key.Unquoted())
		}
	}
}

func (c *checker) checkLink(document *Document, link Link) {
	switch kind := link.To.Kind; {
	case kind == api.KindPackage && link.To.Namespace != document.Object.GetNamespace():
		c.fail(document.Source, "spec.package.packageref.namespace",
			"a function's package must be in its own namespace, %s", document.Object.GetNamespace())
	case link.ClusterOnly() || c.objects[link.To] != nil:
	case kind == api.KindEnvironment || api.KindOf(document.Object) == api.KindWorkflow:
		c.warn(document.Source, link.Field, "%s", c.missing(link.To))
	default:
		c.fail(document.Source, link.Field, "%s", c.missing(link.To))
	}
}

func (c *checker) missing(key api.Key) string {
	message := key.Unquoted() + " is not in the specs"
	var names []string
	for _, document := range c.Documents {
		switch other := api.KeyOf(document.Object); {
		case other.Kind != key.Kind:
		case other.Name == key.Name:
			return fmt.Sprintf("%s; the one at %s is in namespace %s",
				message, document.Place("metadata.namespace"), other.Namespace)
		default:
			names = append(names, other.Name)
		}
	}
	return message + didYouMean(key.Name, names)
}
