package runtimes

import (
	"path"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/runtimes/procfile"
	"fission.local/fission/pkg/server/api"
)

// Choice is what a project's folder is to be run with.
type Choice struct {
	// Languages are equally likely.
	Languages []api.Builtin
	// Starts is set if they have found something that serves.
	Starts bool
	// Foreign names the project's language, if there is no runtime for that.
	Foreign string
}

// foreignLanguages are known only so that the user can be told.
var foreignLanguages = [][2]string{
	{"Elixir", "mix.exs"}, {".NET", "*.csproj *.fsproj *.sln"}, {"Deno", "deno.json deno.jsonc"}, {"Gleam", "gleam.toml"},
	{"Scala", "build.sbt"}, {"Clojure", "project.clj deps.edn"}, {"Swift", "Package.swift"}, {"Dart", "pubspec.yaml"},
	{"Haskell", "stack.yaml *.cabal"}, {"Zig", "build.zig"}, {"Crystal", "shard.yml"},
	{"C or C++", "CMakeLists.txt meson.build"},
}

// How well a language serves a project.
const (
	findsNothing = iota
	findsFunction
	findsSite
	findsCommand
	findsApp
)

// Choose tells the language of the project in a folder, whose files have these paths. Of the languages at its top,
// the one that finds the most complete way to serve wins, and then the one with a manifest. If only a Procfile
// starts it, Node comes last, since projects of every language have a package.json for their assets.
func Choose(dir string, paths []string) Choice {
	var choice Choice
	var best []int
	processes, _ := procfile.Read(dir) // Detect reports a broken one.
	for _, runtime := range All() {
		hasManifest, hasSource := atTop(runtime, paths)
		if runtime.RunsAnything || !hasManifest && !hasSource {
			continue
		}
		fit := fitOf(runtime, dir)
		rank := []int{fit, score(hasManifest), score(fit > findsNothing || processes.Web == "" || runtime.Name != api.Node)}
		if order := slices.Compare(rank, best); order > 0 {
			best, choice.Languages = rank, []api.Builtin{runtime.Name}
		} else if order == 0 {
			choice.Languages = append(choice.Languages, runtime.Name)
		}
	}
	if best == nil {
		best, choice.Languages = make([]int, 2), Recognize(paths...)
		for _, language := range choice.Languages {
			best[0] = max(best[0], fitOf(Get(language), dir))
		}
	}
	slices.Sort(choice.Languages)
	choice.Starts = best[0] > findsNothing
	for _, foreign := range foreignLanguages {
		if (!choice.Starts || best[1] == 0) && (frameworks.Sign{Files: foreign[1]}).Shows(dir) {
			choice.Foreign, choice.Starts = foreign[0], false
			break
		}
	}
	return choice
}

func atTop(runtime *descriptor.Runtime, paths []string) (hasManifest, hasSource bool) {
	for _, file := range paths {
		if name := strings.ToLower(file); !strings.Contains(name, "/") {
			hasManifest = hasManifest || slices.Contains(runtime.Manifests, name)
			hasSource = hasSource || slices.Contains(runtime.Suffixes, path.Ext(name))
		}
	}
	return hasManifest, hasSource
}

func fitOf(runtime *descriptor.Runtime, dir string) int {
	if runtime.Detect == nil {
		return findsNothing
	}
	found, err := runtime.Detect(dir)
	starts := found.Starts()
	switch {
	case err != nil:
		return findsNothing
	case found.Command != "" && found.Framework == "": // It may be any script.
		return findsCommand
	case slices.ContainsFunc(starts, descriptor.Start.IsApp):
		return findsApp
	case found.Site != nil:
		return findsSite
	case runtime.HasFunction(dir) || starts[0].Kind != "" || len(found.Candidates) == 0 && found.Entrypoint != "":
		return findsFunction
	}
	return findsNothing
}
