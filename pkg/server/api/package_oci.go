package api

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// OCIArchive is a deployment archive that is made of the files of an image.
// +kubebuilder:object:generate=true
type OCIArchive struct {
	// Image is such as "registry.example.com/team/hello:v1".
	Image string `json:"image"`
	// Digest, as in "sha256:…", is what the image must have. The controller fills it in from the tag.
	Digest string `json:"digest,omitempty"`
	// SubPath is the folder of the image that holds the code. Empty means all of it.
	SubPath string `json:"subPath,omitempty"`
	// ImagePullSecrets name Secrets of the package's namespace that hold a Docker config.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// ImageArchive refers to the files of an image.
func ImageArchive(image string) Archive { return Archive{Type: "oci", OCI: &OCIArchive{Image: image}} }

func (a Archive) validateOCI(archive *field.Path) field.ErrorList {
	image, path := a.OCI, archive.Child("oci")
	if image == nil {
		return nil
	}
	_, err := name.ParseReference(image.Image)
	sum, isDigest := strings.CutPrefix(image.Digest, "sha256:")
	_, inName, pinned := strings.Cut(image.Image, "@")
	problems := slices.Concat(
		check(len(a.Literal) == 0 && a.URL == "" && a.Checksum.Sum == "" && a.Filename == "", path, image.Image,
			"an image stands in place of literal, url, checksum and filename"),
		check(err == nil, path.Child("image"), image.Image, `must name an image, as in "registry.example.com/hello:v1"`),
		check(image.Digest == "" || isDigest && isSHA256(sum) && sum == strings.ToLower(sum), path.Child("digest"),
			image.Digest, `must be "sha256:" and 64 lower-case hex digits`),
		check(!pinned || image.Digest == "" || image.Digest == inName, path.Child("digest"), image.Digest,
			"differs from the digest in the image's name"),
		check(filepath.IsLocal("./"+image.SubPath), path.Child("subPath"), image.SubPath,
			`must be a folder inside the image, as in "app"`))
	for i, secret := range image.ImagePullSecrets {
		problems = append(problems, validateDottedName(path.Child("imagePullSecrets").Index(i).Child("name"), secret.Name)...)
	}
	return problems
}
