package descriptor

import (
	"slices"

	"fission.local/fission/pkg/server/api"
)

// Project is what Detect finds in a folder.
type Project struct {
	// PackageManager and Framework are shown to the user, as in "pnpm" and "Express". Either may be empty.
	PackageManager, Framework string
	Start
	// Candidates are the ways to start a project that has several. Start is then empty.
	Candidates []Start
	// Site is set for a project that builds to a folder of static files. Start is then empty.
	Site *api.Site
	// Release is the framework's default release command.
	Release string
	// Data lists what the framework writes in its folder that must last, such as its SQLite file.
	Data []string
	// OneInstance is set if the framework keeps its visitors' sessions in memory.
	OneInstance bool
	// Notes tell the user which of the project's own instructions are not followed.
	Notes []string

	// Root is the absolute path of a folder above the project that must be the archive's top, as for one package
	// of a workspace. It is empty for a project that needs nothing outside its folder.
	Root string
	// Include lists what to pack besides the project's folder: siblings, manifests and lock files, from Root.
	Include []string
}

// Starts lists every way to start the project that was found.
func (p Project) Starts() []Start { return append(slices.Clone(p.Candidates), p.Start) }

// Start holds the fields of a function that say how its code starts.
type Start struct {
	Entrypoint string
	Kind       api.FunctionKind
	Command    string
}

// IsApp tells a program that serves its own paths from a function that was written for Fission.
func (s Start) IsApp() bool { return s.Command != "" || s.Kind != "" && s.Kind != api.PlainFunction }
