package driver

import (
	"cmp"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// BuiltinCommand is Fission's default build command. With a built-in runtime it stands for that runtime's builder.
const BuiltinCommand = "build"

// Command is the build command that the package or its environment names, if either does.
func (b Build) Command() string {
	return cmp.Or(strings.TrimSpace(b.Package.Spec.BuildCommand), strings.TrimSpace(b.Environment.Spec.Builder.Command))
}

const flaskPrefix = "fission://flask/"

// Flask is a zip of Flask for a Python environment that lacks it. Opening it for the first
// time runs pip, so it is opened only for a function that needs it.
func (l *Load) Flask() api.Archive {
	return api.Archive{URL: flaskPrefix + l.Environment.Namespace + "/" + l.Environment.Name}
}

// FlaskOf names the environment whose Flask an archive is, if that is what it is.
func FlaskOf(archive api.Archive) (environment Key, ok bool) {
	rest, ok := strings.CutPrefix(archive.URL, flaskPrefix)
	environment.Namespace, environment.Name, _ = strings.Cut(rest, "/")
	return environment, ok && len(archive.Literal) == 0
}
