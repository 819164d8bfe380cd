package api

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Package is code that any number of functions run: a source archive, the deployment
// archive built from it, or a deployment archive alone. As in Fission its status is not
// a subresource: clients write "pending" there to ask for a build.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=pkg
// +kubebuilder:printcolumn:name=Environment,type=string,JSONPath=`.spec.environment.name`
// +kubebuilder:printcolumn:name=Build,type=string,JSONPath=`.status.buildstatus`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Package struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              PackageSpec   `json:"spec"`
	Status            PackageStatus `json:"status,omitzero"`
}

// PackageSpec is what a user states about a Package. A build overwrites Deployment.
// +kubebuilder:object:generate=true
type PackageSpec struct {
	Environment  Reference `json:"environment"`
	Source       Archive   `json:"source,omitzero"`
	Deployment   Archive   `json:"deployment,omitzero"`
	BuildCommand string    `json:"buildcmd,omitempty"`
	// DebugSource is the Source of a function's Debug. A compiler then keeps what a debugger needs.
	DebugSource string `json:"debugSource,omitempty"`
	// Directory is the app's folder in an archive that holds a whole workspace. The build and the function run there.
	Directory string `json:"directory,omitempty"`
	// BuildDefaults are the variables of the source's .env.production, which is itself not packed.
	BuildDefaults map[string]string `json:"buildDefaults,omitempty"`
	// BuiltFor is written by the controller, which asks for a build whenever it changes.
	BuiltFor BuildTarget `json:"builtFor,omitzero"`
}

// BuildTarget is what a package's build takes from the functions that use it.
// +kubebuilder:object:generate=true
type BuildTarget struct {
	// Variables has a digest of each one's value. Secrets for a package manager are not among them.
	Variables map[string]string `json:"variables,omitempty"`
	// Site is set if the result is only served as files, and so needs no dependencies.
	Site bool `json:"site,omitempty"`
}

// Equal reports whether a build for the one serves the other.
func (t BuildTarget) Equal(other BuildTarget) bool {
	return t.Site == other.Site && maps.Equal(t.Variables, other.Variables)
}

// PackageStatus is the state of a package's build.
// +kubebuilder:object:generate=true
type PackageStatus struct {
	Status      `json:",inline"`
	BuildStatus BuildStatus `json:"buildstatus,omitempty"`
	BuildLog    string      `json:"buildlog,omitempty"`
	// BuildInputs is a digest of all that went into the last build.
	BuildInputs string `json:"buildInputs,omitempty"`
	// +nullable
	LastUpdateTimestamp metav1.Time `json:"lastUpdateTimestamp,omitzero"`
}

// BuildStatus is a stage of a package's build.
type BuildStatus string

// The values of BuildStatus.
const (
	BuildNone      BuildStatus = "none"
	BuildPending   BuildStatus = "pending"
	BuildRunning   BuildStatus = "running"
	BuildSucceeded BuildStatus = "succeeded"
	BuildFailed    BuildStatus = "failed"
)

// InProgress reports whether a build is waiting or running.
func (s BuildStatus) InProgress() bool { return s == BuildPending || s == BuildRunning }

// ImportedSourceAnnotation holds the digest of a source that a restore has brought from Fission. Its build is spared
// the steps that Fission's builder never ran. Any later source is not.
const ImportedSourceAnnotation = "fission.io/imported-source"

// Deployable reports whether the package's deployment archive is what its spec asks for.
func (p *Package) Deployable() bool {
	return !p.Spec.Deployment.Empty() && (p.Status.BuildStatus == BuildNone || p.Status.BuildStatus == BuildSucceeded)
}

// Archive is a zip or a single file, held inline, behind a URL or in an image. A literal wins over a URL.
// +kubebuilder:object:generate=true
type Archive struct {
	// Type is "literal", "url" or "oci", and only advisory.
	Type     string   `json:"type,omitempty"`
	Literal  []byte   `json:"literal,omitempty"`
	URL      string   `json:"url,omitempty"`
	Checksum Checksum `json:"checksum,omitzero"`
	// Filename is what a single file was called. It gives the file its extension
	// when it is loaded, and its name in stack traces.
	Filename string `json:"filename,omitempty"`
	// OCI stands in place of Literal and URL, in a deployment archive.
	OCI *OCIArchive `json:"oci,omitempty"`
}

// Checksum is the digest that an archive behind a URL must have.
type Checksum struct {
	// Type is "sha256".
	Type string `json:"type,omitempty"`
	Sum  string `json:"sum,omitempty"`
}

// MaxLiteralSize is the most bytes that an Archive holds inline.
const MaxLiteralSize = 256 << 10

// storedPrefix has no host in it, so that objects mean the same in every installation.
const storedPrefix = "fission://archives/"

var sha256Hex = regexp.MustCompile(`^[0-9a-fA-F]+$`)

func isSHA256(text string) bool { return len(text) == 2*sha256.Size && sha256Hex.MatchString(text) }

// LiteralArchive holds content inline.
func LiteralArchive(content []byte) Archive { return Archive{Type: "literal", Literal: content} }

// StoredArchive refers to content in the installation's archive service, whose id is its SHA-256.
func StoredArchive(id string) Archive {
	return Archive{Type: "url", URL: storedPrefix + id, Checksum: Checksum{Type: "sha256", Sum: id}}
}

// StoredID is the archive's id in the archive service, if that is where it lives.
func (a Archive) StoredID() (string, bool) {
	id, ok := strings.CutPrefix(a.URL, storedPrefix)
	return strings.ToLower(id), ok && len(a.Literal) == 0 && isSHA256(id)
}

// Empty reports whether the archive has no content.
func (a Archive) Empty() bool { return len(a.Literal) == 0 && a.URL == "" && a.OCI == nil }

// SHA256 is the content's digest in hex. It is "" for an image, and for a URL without a checksum.
func (a Archive) SHA256() string {
	if len(a.Literal) > 0 {
		sum := sha256.Sum256(a.Literal)
		return hex.EncodeToString(sum[:])
	}
	if id, ok := a.StoredID(); ok {
		return id
	}
	return strings.ToLower(a.Checksum.Sum)
}

func (a Archive) validate(path *field.Path) field.ErrorList {
	address, err := url.Parse(a.URL)
	_, stored := a.StoredID()
	fetchable := stored || err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
	return slices.Concat(
		validateChoice(path.Child("type"), a.Type, "literal", "url", "oci"),
		a.validateOCI(path),
		validateChoice(path.Child("checksum", "type"), a.Checksum.Type, "sha256"),
		check(len(a.Literal) <= MaxLiteralSize, path.Child("literal"), len(a.Literal),
			fmt.Sprintf("a literal holds at most %d bytes; upload larger archives", MaxLiteralSize)),
		check(a.URL == "" || len(a.Literal) > 0 || fetchable, path.Child("url"), a.URL,
			"must be an http or https address, or that of an uploaded archive"),
		check(a.Checksum.Sum == "" || isSHA256(a.Checksum.Sum), path.Child("checksum", "sum"), a.Checksum.Sum,
			"must be a SHA-256 digest of 64 hex digits"),
		check(!strings.ContainsAny(a.Filename, "/\x00") && a.Filename != "." && a.Filename != "..",
			path.Child("filename"), a.Filename, "must be a file's name without any folder"),
	)
}

func (p *Package) status() *Status { return &p.Status.Status }

func (p *Package) setDefaults() {
	p.Spec.Environment.defaultTo(p.Namespace)
	switch {
	case p.Status.BuildStatus != "":
	case !p.Spec.Deployment.Empty():
		p.Status.BuildStatus = BuildNone
	case !p.Spec.Source.Empty():
		p.Status.BuildStatus = BuildPending
	default:
		p.Status.BuildStatus = BuildFailed
		p.Status.BuildLog = "the package has neither a source nor a deployment archive\n"
	}
}

func (p *Package) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		validateEnvironmentName(path, p.Spec.Environment, !p.Spec.Source.Empty() || p.Spec.Deployment.Empty()),
		p.Spec.Source.validate(path.Child("source")),
		check(p.Spec.Source.OCI == nil, path.Child("source", "oci"), field.OmitValueType{},
			"an image holds code that is ready to run: make it the deployment"),
		p.Spec.Deployment.validate(path.Child("deployment")),
		check(p.Spec.Directory == "" || filepath.IsLocal(p.Spec.Directory), path.Child("directory"), p.Spec.Directory,
			`must be a folder inside the archive, as in "apps/web"`),
		validateChoice(field.NewPath("status", "buildstatus"), p.Status.BuildStatus,
			BuildNone, BuildPending, BuildRunning, BuildSucceeded, BuildFailed),
	)
}
