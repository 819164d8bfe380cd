package driver

import (
	"cmp"
	"strings"
)

// BuiltinCommand is Fission's default build command. With a built-in runtime it stands for that runtime's builder.
const BuiltinCommand = "build"

// Command is the build command that the package or its environment names, if either does.
func (b Build) Command() string {
	return cmp.Or(strings.TrimSpace(b.Package.Spec.BuildCommand), strings.TrimSpace(b.Environment.Spec.Builder.Command))
}
