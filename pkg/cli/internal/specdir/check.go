package specdir

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"fission.local/fission/internal/suggest"
	"fission.local/fission/pkg/server/api"
)

// checker finds what is wrong with the meaning of a directory.
type checker struct {
	*Directory
	problems Problems
	objects  map[api.Key]*Document
	uploads  map[string]*Upload
}

// Check validates each object, and that no two are the same. With references, what they
// name must also be in the directory. It adds to the directory's warnings.
func (d *Directory) Check(references bool) error {
	c := &checker{Directory: d, objects: map[api.Key]*Document{}, uploads: map[string]*Upload{}}
	for _, upload := range d.Uploads {
		c.checkUpload(upload)
	}
	for _, document := range d.Documents {
		c.checkObject(document)
	}
	c.checkRoutes()
	if references {
		c.checkReferences()
	}
	return c.problems.Err()
}

func (c *checker) fail(source Source, field, format string, args ...any) {
	c.problems = append(c.problems, source.Problem(field, format, args...))
}

func (c *checker) warn(source Source, field, format string, args ...any) {
	c.Warnings = append(c.Warnings, source.Problem(field, format, args...))
}

func (c *checker) checkUpload(upload *Upload) {
	switch earlier := c.uploads[upload.Name]; {
	case upload.Name == "":
		c.fail(upload.Source, "name", "is required: packages refer to an archive as %sNAME", uploadScheme)
	case earlier != nil:
		c.fail(upload.Source, "name", "archive %q is also defined at %s", upload.Name, earlier.Place("name"))
	default:
		c.uploads[upload.Name] = upload
	}
	if len(upload.Include) == 0 {
		c.fail(upload.Source, "include", "is required: list the files, folders or globs to pack")
	}
}

func (c *checker) checkObject(document *Document) {
	key := api.KeyOf(document.Object)
	if earlier := c.objects[key]; earlier != nil && key.Name != "" {
		c.fail(document.Source, "metadata.name", "%s is also defined at %s", key.Unquoted(), earlier.Place("metadata.name"))
	}
	c.objects[key] = document
	switch stated := document.Object.(type) {
	case *api.Package:
		c.checkArchives(document.Source, stated)
	case *api.Environment:
		if size := stated.Spec.Poolsize; size > 0 && size != stated.Spec.GenericInstances() {
			c.warn(document.Source, "spec.poolsize",
				"has no effect below version 3: the pool holds %d", stated.Spec.GenericInstances())
		}
	}
	c.problems = append(c.problems, document.Explain(Validate(document.Object))...)
}

// Validate is api.Validate for an object that may name uploads, which no cluster knows of.
func Validate(obj api.Object) error {
	if pkg, ok := obj.DeepCopyObject().(*api.Package); ok {
		for _, archive := range archivesOf(pkg) {
			if _, local := uploadName(*archive.Archive); local {
				archive.URL = api.StoredArchive(strings.Repeat("0", 64)).URL // Any will do.
			}
		}
		obj = pkg
	}
	return api.Validate(obj)
}

func (c *checker) checkArchives(source Source, pkg *api.Package) {
	if pkg.Spec.Source.Empty() && pkg.Spec.Deployment.Empty() {
		c.fail(source, "spec", "a package needs a source or a deployment archive, each with a url, a literal or oci")
	}
	for _, archive := range archivesOf(pkg) {
		if name, local := uploadName(*archive.Archive); local && c.uploads[name] == nil {
			c.fail(source, archive.field+".url", "no %s is named %q%s", kindUpload,
				name, didYouMean(name, slices.Sorted(maps.Keys(c.uploads))))
		}
	}
}

func didYouMean(name string, candidates []string) string {
	if nearest, found := suggest.Nearest(name, candidates); found {
		return fmt.Sprintf(". Did you mean %q?", nearest)
	}
	return ""
}

func (c *checker) checkRoutes() {
	claims := map[string][]*Document{}
	for _, document := range c.Documents {
		route, ok := document.Object.(*api.HTTPTrigger)
		if !ok || api.Validate(route) != nil {
			continue
		}
		pattern := route.Spec.Pattern()
		for _, earlier := range claims[pattern] {
			other := earlier.Object.(*api.HTTPTrigger)
			if api.KeyOf(other) != api.KeyOf(route) && other.Spec.Overlaps(&route.Spec) {
				c.fail(document.Source, PathField(route), "route %q, at %s, takes the same requests",
					other.Name, earlier.Place(PathField(other)))
				break
			}
		}
		claims[pattern] = append(claims[pattern], document)
	}
}

// PathField is the field that says which paths a route takes.
func PathField(route *api.HTTPTrigger) string {
	if route.Spec.Prefix != "" {
		return "spec.prefix"
	}
	return "spec.relativeurl"
}
