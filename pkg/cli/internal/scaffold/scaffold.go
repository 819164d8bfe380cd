// Package scaffold holds "fission new", which writes a small project that works.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

//go:embed templates
var templates embed.FS

// project is what the templates are filled with.
type project struct {
	Name    string
	Runtime api.Builtin
	descriptor.Scaffold
}

// Command is "fission new".
func Command(f *command.Factory) *cobra.Command {
	var folder string
	var languages []string
	for _, runtime := range runtimes.All() {
		languages = append(languages, runtime.Scaffold.Language)
	}
	language := languages[0]
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Start a project: a working function with its specs",
		Long:    "Make the folder NAME, with a working function and the specs that deploy it. NAME may be a path, or \".\".",
		Example: "fission new greeter --lang python",
		RunE:    func(*cobra.Command, []string) error { return create(f.IO, folder, language) },
	}
	command.Choice(cmd, &language, "lang", "l", "The function's language", languages...)
	command.Named(cmd, &folder)
	return cmd
}

func create(streams *term.Streams, folder, language string) error {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	p := project{Name: specdir.Label(filepath.Base(absolute), "app")}
	for _, runtime := range runtimes.All() {
		if runtime.Scaffold.Language == language {
			p.Runtime, p.Scaffold = runtime.Name, runtime.Scaffold
		}
	}
	files, err := p.render()
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range append(names, specdir.DefaultPath) {
		if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
			return fmt.Errorf("%s exists already, so nothing was written\nChoose another name", filepath.Join(folder, name))
		}
	}
	if err := specdir.Init(filepath.Join(folder, specdir.DefaultPath), specdir.Deployment{Name: p.Name}); err != nil {
		return err
	}
	streams.Linef("project '%s' created in %s", p.Name, folder)
	for _, name := range names {
		file := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(files[name]), modeOf(files[name]))); err != nil {
			return err
		}
		streams.Linef("  %s", name)
	}
	streams.Notef("\nNext, run it and edit it: %s", term.Bold("fission dev "+shellescape.Quote(folder)))
	return nil
}

func modeOf(content string) fs.FileMode {
	if strings.HasPrefix(content, "#!") {
		return 0o755
	}
	return 0o644
}

// render returns the project's files by their paths.
func (p project) render() (map[string]string, error) {
	type source struct {
		files fs.FS
		path  string
	}
	sources := map[string]source{
		"README.md": {templates, "templates/README.md.tmpl"}, "specs/app.yaml": {templates, "templates/app.yaml.tmpl"},
	}
	code, _ := fs.Glob(p.Files, "scaffold/*") // Only a bad pattern is an error.
	for _, name := range code {
		sources["src/"+strings.TrimSuffix(path.Base(name), ".tmpl")] = source{p.Files, name}
	}
	files := map[string]string{}
	for name, source := range sources {
		var text strings.Builder
		parsed, err := template.ParseFS(source.files, source.path)
		if err == nil {
			err = parsed.Execute(&text, p)
		}
		if err != nil {
			return nil, err
		}
		files[name] = text.String()
	}
	return files, nil
}
