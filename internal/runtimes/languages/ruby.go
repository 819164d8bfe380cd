package languages

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/pkg/server/api"
)

// gemFolder is where a build installs the gems that the machine lacks, in the app's folder.
const gemFolder = ".gems"

// Ruby describes projects of Bundler.
func Ruby() *descriptor.Runtime {
	return language{
		Runtime: descriptor.Runtime{
			Name: api.Ruby, VersionCommand: []string{"ruby", "--version"}, Requests: 32, Image: "ruby:3.4",
			Manifests: []string{"gemfile", "config.ru"}, Dependencies: gemFolder,
			BuildVariables: []string{"BUNDLE_", "RBENV_"},
		},
		tool: tool{
			name: "ruby", title: "Ruby", program: "ruby", versionFlag: "--version", parts: 2,
			places: []string{"~/.rbenv/versions/*/bin/ruby", "~/.rubies/*/bin/ruby", "~/.rvm/rubies/*/bin/ruby"},
			asks:   []frameworks.Sign{{Files: "Gemfile Gemfile.lock", Pattern: `^\s*ruby[ (]*["']?(?:~> *)?` + number}},
		},
		images: rubyImages, detect: detectRuby, install: installGems, hasAssets: true, programs: gemFolder + "/bin",
		variables: func(_, dir string) map[string]string {
			return map[string]string{
				"GEM_HOME": filepath.Join(dir, gemFolder), "BUNDLE_WITHOUT": "development:test",
				"RACK_ENV": "production", "APP_ENV": "production", "LANG": "C.UTF-8",
			}
		},
	}.runtime()
}

// rubyImages takes the very version that a Gemfile insists on, as Bundler accepts no other.
func rubyImages(dir, version string) descriptor.Images {
	exact := frameworks.Sign{Files: "Gemfile", Pattern: `^ruby[ (]*["'](\d+\.\d+\.\d+)`}.Value(dir)
	if (frameworks.Sign{Files: "Gemfile", Pattern: `^ruby\b.*\.ruby-version`}).Shows(dir) {
		exact = frameworks.Sign{Files: ".ruby-version", Pattern: number}.Value(dir)
	}
	version = cmp.Or(exact, version, "3.4")
	return descriptor.Images{Variant: version, Runtime: "ruby:" + version}
}

func detectRuby(dir string, project *descriptor.Project) error {
	project.PackageManager = "Bundler"
	switch {
	case !has(dir, "Gemfile"):
		return errors.New("this Ruby project has no Gemfile; make one with: bundle init && bundle add puma")
	case project.Command == "":
		return errors.New("found no Ruby server to start: there is no config.ru, Rails app or Sinatra script; " +
			"add one, or give its command in a Procfile or with --command")
	}
	return nil
}

func installGems(ctx context.Context, b *descriptor.Build) error {
	if !b.Has(b.Dir, "Gemfile") {
		return nil
	}
	// The check passes, with no network, where the machine or the project's vendor folder has every gem.
	if err := b.Shell(ctx, b.Dir, "bundle check || bundle install"); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(b.Dir, gemFolder, "cache"))
}
