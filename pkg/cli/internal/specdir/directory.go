// Package specdir reads, checks and writes spec directories: the YAML files in which a
// project states its environments, packages, functions and triggers.
package specdir

import (
	"io/fs"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

// The annotations that say which deployment an object belongs to.
const (
	nameAnnotation = "fission-name"
	uidAnnotation  = "fission-uid"
)

// The kinds that exist only in files.
const (
	kindDeployment = "DeploymentConfig"
	kindUpload     = "ArchiveUploadSpec"
)

// uploadScheme makes an archive's URL the name of an Upload.
const uploadScheme = "archive://"

// Kinds lists the kinds that a directory deploys, each after those that it depends on.
func Kinds() []api.Kind {
	return slices.DeleteFunc(api.Kinds(), func(kind api.Kind) bool {
		return kind == api.KindSecret || kind == api.KindConfigMap || kind == api.KindFunctionRevision
	})
}

// Directory is what a spec directory states.
type Directory struct {
	// Path is "" for a directory that no files hold.
	Path string
	// Root is the project's folder, from which the globs of uploads start.
	Root string
	// Namespace is where the objects go that name none.
	Namespace  string
	Deployment Deployment
	// Stage has no name unless one was asked for.
	Stage     stage.Stage
	Documents []*Document
	Uploads   []*Upload
	// Dropped are objects of the cluster's that an app's own files no longer state.
	Dropped []api.Object
	// Warnings tells of what will not have the effect that it seems to.
	Warnings Problems
	// Misspelt tells of the documents that were skipped although they seem meant for us.
	Misspelt Problems
	// DevSecret holds the values of the .env that "fission dev" has read. It is nil without one.
	DevSecret *corev1.Secret

	// leftOut are the Warnings about files that were not packed, and usedEnvFile is one that needs none.
	leftOut     Problems
	usedEnvFile fs.FileInfo
}

// Deployment is a DeploymentConfig: the identity of all that one directory deploys.
type Deployment struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// AppUID is the uid of all that "fission deploy" and "fission dev" make without specs.
const AppUID = "dev"

// DeploymentOf returns the deployment that an object belongs to. It is zero if none does.
func DeploymentOf(obj api.Object) Deployment {
	return Deployment{Name: obj.GetAnnotations()[nameAnnotation], UID: obj.GetAnnotations()[uidAnnotation]}
}

// Owns reports whether an object belongs to this deployment.
func (d Deployment) Owns(obj api.Object) bool { return d.UID != "" && DeploymentOf(obj).UID == d.UID }

// SharedAnnotation marks an object that specs make only if it is missing, and otherwise leave to its owner.
const SharedAnnotation = "fission.io/shared"

// Adopts reports whether an object was made for an app of this deployment's name, before that had specs.
func (d Deployment) Adopts(obj api.Object) bool {
	return DeploymentOf(obj) == Deployment{d.Name, AppUID}
}

// Mark makes an object belong to this deployment.
func (d Deployment) Mark(obj api.Object) {
	if obj.GetAnnotations() == nil {
		obj.SetAnnotations(map[string]string{})
	}
	obj.GetAnnotations()[nameAnnotation] = d.Name
	obj.GetAnnotations()[uidAnnotation] = d.UID
}

// Document is one object that a directory states.
type Document struct {
	Source
	Object api.Object
	// Roaming is set if the object names no namespace, and so goes to the current one.
	Roaming bool
}

// Upload is an ArchiveUploadSpec: the files that make up one archive.
type Upload struct {
	Source  `json:"-"`
	Name    string   `json:"name"`
	RootDir string   `json:"rootdir,omitempty"`
	Include []string `json:"include"`
	Exclude []string `json:"exclude,omitempty"`
	// Project packs as "fission deploy" does; see code.Input.
	Project bool `json:"project,omitempty"`

	content *code.Content `json:"-"`
}

// Archive is how a package refers to the upload.
func (u *Upload) Archive() api.Archive { return api.Archive{Type: "url", URL: uploadScheme + u.Name} }

// Objects returns the directory's objects of type T.
func Objects[T api.Object](d *Directory) (objects []T) {
	for _, document := range d.Documents {
		if obj, ok := document.Object.(T); ok {
			objects = append(objects, obj)
		}
	}
	return objects
}

// Namespaces lists the current namespace and all that the directory names.
func (d *Directory) Namespaces() []string {
	namespaces := []string{d.Namespace}
	for _, document := range d.Documents {
		namespaces = append(namespaces, document.Object.GetNamespace())
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
