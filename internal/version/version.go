// Package version tells which build of the program this is.
package version

import (
	"cmp"
	"runtime/debug"

	"fission.local/fission/pkg/server/api"
)

// A release stamps these through the linker.
var version, commit, date string

// Info describes this build, from its stamps or else from what the Go toolchain recorded.
func Info() api.BuildInfo {
	recorded := map[string]string{}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			recorded[setting.Key] = setting.Value
		}
	}
	return api.BuildInfo{
		Version:   cmp.Or(version, "dev"),
		GitCommit: cmp.Or(commit, recorded["vcs.revision"]),
		BuildDate: cmp.Or(date, recorded["vcs.time"]),
	}
}
