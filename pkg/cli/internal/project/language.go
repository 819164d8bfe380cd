package project

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// findLanguages sets the languages that the code may be in. If there is none it sets unknown, since an image may
// run the code all the same.
func (a *App) findLanguages(path string) error {
	if a.file != "" {
		var err error
		if a.languages, err = code.Languages(a.input()); len(a.languages) == 0 && a.Environment == "" {
			a.unknown = unknownLanguage(path)
		}
		return err
	}
	choice, err := code.Choose(a.input())
	if err != nil {
		return err
	}
	a.languages, a.foreign = choice.Languages, choice.Foreign
	found, _ := runtimes.Detect(api.Binary, a.dir)
	hasCommand := found.Command != "" || a.Start.hasCommand() || hasWorkers(a.dir)
	hasLanguage := len(a.languages) > 0 && a.languages[0] != api.Binary
	a.needsImage = !choice.Starts && !isFile(filepath.Join(a.dir, "index.html")) &&
		(a.foreign != "" || !hasLanguage || !hasCommand)
	switch {
	case a.Environment != "":
	case a.foreign != "" && !hasCommand && a.Start.Entrypoint == nil:
		a.unknown = fmt.Errorf("%s is written in %s, for which there is no built-in runtime\n"+
			"Add a Dockerfile, which is built and run on a cluster with containers (fission up --driver kind)", path, a.foreign)
	case len(a.languages) == 0 && !hasCommand:
		a.unknown = unknownLanguage(path)
	case len(a.languages) == 0:
		a.languages = []api.Builtin{api.Binary}
	}
	return nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func unknownLanguage(path string) error {
	return fmt.Errorf("cannot tell the language of %s\n"+
		"Name an environment with --env: one of yours, or node, python, go, java, rust, ruby, php or binary\n"+
		"Or give a server's command with --command, or start a project with: fission new NAME", path)
}

// suits reports whether a function's environment can go on running it, as it can unless the language has changed.
func (a *App) suits(ctx context.Context, reference api.Reference) bool {
	environment, found, _ := lookUp[*api.Environment](ctx, a.deployer, reference.Name)
	if !found { // The app stays with one that was deleted, or it would lose its settings without a word.
		named := runtimes.Named(reference.Name)
		return reference.Name != "" && reference.Namespace == a.deployer.Namespace() &&
			(named == "" || slices.Contains(a.languages, named))
	}
	runtime := environment.Spec.Runtime
	// With an image that has the language, the binary runtime runs any server.
	bringsLanguage := runtime.Builtin == api.Binary && runtime.Image != "" &&
		slices.ContainsFunc(a.languages, func(language api.Builtin) bool { return runtimes.Get(language).ServersOnly })
	return reference.Namespace == a.deployer.Namespace() &&
		(runtime.Builtin == "" || bringsLanguage || slices.Contains(a.languages, runtime.Builtin))
}

// followsVersion reports whether an environment was chosen for the version that the code asked for at the time.
func (a *App) followsVersion(name string) bool {
	return len(a.languages) == 1 && runtimes.Get(a.languages[0]).ImagesFor != nil &&
		regexp.MustCompile(`^`+string(a.languages[0])+`(-\d+)*(-gradle)?$`).MatchString(name)
}

// environmentOfVersion is the one named after the language. Where functions run in images, a project that asks for
// another version than its images have gets one named after that, such as java-17.
func (a *App) environmentOfVersion(ctx context.Context) (*api.Environment, []*plan.Step, error) {
	language := a.languages[0]
	imagesFor := runtimes.Get(language).ImagesFor
	if imagesFor == nil || imagesFor(a.dir).Variant == "" {
		return a.deployer.EnvironmentOf(ctx, language)
	}
	if status, err := a.deployer.Status(ctx); err != nil || status.Driver == local.Embedded {
		return a.deployer.EnvironmentOf(ctx, language)
	}
	images := imagesFor(a.dir)
	name := string(language) + "-" + strings.ReplaceAll(images.Variant, ".", "-")
	return a.deployer.EnvironmentOn(ctx, name, language, images)
}
