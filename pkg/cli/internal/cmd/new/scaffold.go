// Package scaffold holds "fission new", which writes a small project that works.
package scaffold

import (
	"cmp"
	"embed"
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
	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

//go:embed templates
var templates embed.FS

// values is what the templates are filled with.
type values struct {
	Name    string
	Runtime api.Builtin
	descriptor.Scaffold
}

type options struct {
	*cmdutil.Factory
	folder, language, framework string
}

// Command is "fission new".
func Command(f *cmdutil.Factory) *cobra.Command {
	var languages, frameworks []string
	for _, runtime := range runtimes.All() {
		if !runtime.ServersOnly {
			languages, frameworks = append(languages, runtime.Scaffold.Language), append(frameworks, frameworksOf(runtime)...)
		}
	}
	o := &options{Factory: f, language: languages[0]}
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Start a project: a working function with its specs, or an app",
		Long: `Make the folder NAME, with a working function and the specs that deploy it, or with an
ordinary app of a framework. NAME may be a path, or ".". A folder that already holds an
app gets only the specs for it.`,
		Example: "fission new greeter --lang python\nfission new shop --framework express",
		RunE: func(cmd *cobra.Command, _ []string) error {
			app, chosen := &project.App{}, cmdutil.Changed(cmd.Flags(), "lang", "framework")
			if len(chosen) == 0 && project.SpecsOf(o.folder) == "" && app.Open(o.folder) == nil && app.IsApp() {
				return cmdflags.SaveApp(cmd.Context(), f, app, app.DefaultSpecs(), false)
			}
			return o.create()
		},
	}
	cmdutil.Choice(cmd, &o.language, "lang", "l", "The function's language", languages...)
	cmdutil.Choice(cmd, &o.framework, "framework", "", "Write an app instead", frameworks...)
	cmd.MarkFlagsMutuallyExclusive("lang", "framework")
	cmdutil.Named(cmd, &o.folder)
	return cmd
}

// frameworksOf lists the apps that a runtime has templates for, each in a folder of its scaffold.
func frameworksOf(runtime *descriptor.Runtime) (names []string) {
	if runtime.ServersOnly {
		return nil
	}
	entries, _ := fs.ReadDir(runtime.Scaffold.Files, "scaffold") // It is embedded.
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (o *options) create() error {
	absolute, err := filepath.Abs(o.folder)
	if err != nil {
		return err
	}
	v := values{Name: specdir.Label(filepath.Base(absolute), "app")}
	for _, runtime := range runtimes.All() {
		if slices.Contains(frameworksOf(runtime), o.framework) ||
			o.framework == "" && runtime.Scaffold.Language == o.language {
			v.Runtime, v.Scaffold = runtime.Name, runtime.Scaffold
		}
	}
	files, err := v.render(o.framework)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range append(names, specdir.DefaultPath) {
		if _, err := os.Lstat(filepath.Join(o.folder, name)); err == nil {
			return fmt.Errorf("%s exists already, so nothing was written\nChoose another name", filepath.Join(o.folder, name))
		}
	}
	if o.framework == "" {
		if err := specdir.Init(filepath.Join(o.folder, specdir.DefaultPath), specdir.Deployment{Name: v.Name}); err != nil {
			return err
		}
	}
	o.IO.Linef("project '%s' created in %s", v.Name, o.folder)
	for _, name := range names {
		file, text := filepath.Join(o.folder, name), files[name]
		if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), modeOf(text))); err != nil {
			return err
		}
		o.IO.Linef("  %s", name)
	}
	o.IO.Notef("\nNext, run it and edit it: %s", term.Bold("fission dev "+shellescape.Quote(o.folder)))
	return nil
}

func modeOf(content string) fs.FileMode {
	if strings.HasPrefix(content, "#!") {
		return 0o755
	}
	return 0o644
}

// render returns the project's files by their paths.
func (v values) render(framework string) (map[string]string, error) {
	type source struct {
		files fs.FS
		path  string
	}
	sources := map[string]source{
		"README.md": {templates, "templates/README.md.tmpl"}, "specs/app.yaml": {templates, "templates/app.yaml.tmpl"},
	}
	codeFolder := "src"
	if framework != "" {
		codeFolder, sources = ".", map[string]source{"README.md": {templates, "templates/app-README.md.tmpl"}}
	}
	code, _ := fs.Glob(v.Files, path.Join("scaffold", framework, "*.tmpl")) // Only a bad pattern is an error.
	for _, name := range code {
		sources[path.Join(codeFolder, strings.TrimSuffix(path.Base(name), ".tmpl"))] = source{v.Files, name}
	}
	files := map[string]string{}
	for name, source := range sources {
		var text strings.Builder
		parsed, err := template.ParseFS(source.files, source.path)
		if err == nil {
			err = parsed.Execute(&text, v)
		}
		if err != nil {
			return nil, err
		}
		files[name] = text.String()
	}
	return files, nil
}
