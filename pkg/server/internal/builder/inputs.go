package builder

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"runtime"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// inputs digests what goes into a build, in two parts. A change to the code always asks
// for a build. A change to the tools does so only after a failure, since running code
// should not depend on a registry being reachable whenever an environment is edited.
type inputs struct{ code, tools string }

func inputsOf(pkg *api.Package, environment *api.Environment) inputs {
	source := pkg.Spec.Source
	// The platform is here so that a package restored on another kind of machine is built anew.
	code := digest(cmp.Or(source.SHA256(), source.URL), source.Filename, pkg.Spec.BuildCommand,
		pkg.Spec.Environment.Name, runtime.GOOS, runtime.GOARCH)
	if pkg.Spec.DebugSource != "" {
		code = digest(code, "debug", pkg.Spec.DebugSource)
	}
	if pkg.Spec.Directory != "" { // Without one, the digest stays as packages have recorded it.
		code = digest(code, pkg.Spec.Directory)
	}
	if len(pkg.Spec.BuildDefaults) > 0 || !pkg.Spec.BuiltFor.Equal(api.BuildTarget{}) {
		code = digest(code, pkg.Spec.BuildDefaults, pkg.Spec.BuiltFor)
	}
	return inputs{code, toolsOf(environment)}
}

func toolsOf(environment *api.Environment) string {
	if environment == nil {
		return ""
	}
	spec := &environment.Spec
	return digest(environment.Namespace, environment.Name, spec.Builder, spec.Runtime.Builtin, spec.Runtime.Image,
		spec.KeepArchive, spec.ImagePullSecret)
}

func digest(parts ...any) string {
	text, _ := json.Marshal(parts) // The parts are API types, which always encode.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

const inputsFormat = "v1"

func (i inputs) String() string { return inputsFormat + ":" + i.code + ":" + i.tools }

// recordedInputs returns those of the package's last build, if it has them in a known format.
func recordedInputs(pkg *api.Package) (inputs, bool) {
	parts := strings.Split(pkg.Status.BuildInputs, ":")
	if len(parts) != 3 || parts[0] != inputsFormat {
		return inputs{}, false
	}
	return inputs{parts[1], parts[2]}, true
}

// need is what a package asks of the builder.
type need int

const (
	needsNothing need = iota
	// needsRecord is for a package that was built elsewhere. Recording its inputs lets a later edit be noticed.
	needsRecord
	// needsArtifact may reuse the result of an earlier build.
	needsArtifact
	needsRebuild
)

func needOf(pkg *api.Package, now inputs) need {
	last, recorded := recordedInputs(pkg)
	status := pkg.Status.BuildStatus
	hasSource := !pkg.Spec.Source.Empty()
	switch {
	case status.InProgress() && last.code == now.code:
		return needsRebuild
	case status.InProgress():
		return needsArtifact
	case status == api.BuildFailed && !recorded:
		return needsRecord
	case !hasSource:
		return needsNothing
	case status == api.BuildFailed:
		if last.code != now.code || now.tools != "" && last.tools != now.tools {
			return needsArtifact
		}
	case pkg.Spec.Deployment.Empty():
		return needsArtifact
	case status == api.BuildNone:
	case !recorded:
		return needsRecord
	case last.code != now.code:
		return needsArtifact
	}
	return needsNothing
}
