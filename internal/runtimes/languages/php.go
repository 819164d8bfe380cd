package languages

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/runtimes/phphost"
	"fission.local/fission/pkg/server/api"
)

// PHP describes folders of scripts, with Composer or without. Their entrypoint is the folder that is served.
func PHP() *descriptor.Runtime {
	php := language{
		Runtime: descriptor.Runtime{
			Name: api.PHP, VersionCommand: []string{"php", "--version"}, Requests: 16, // Each takes a process.
			Image: "php:8.4-fpm", BuilderImage: "composer:2",
			Manifests:  []string{"index.php", "composer.json"},
			BuilderEnv: []string{"COMPOSER_HOME=/.fission-cache/composer"}, BuildVariables: []string{"COMPOSER_"},
		},
		tool: tool{
			name: "php", title: "PHP", program: "php", versionFlag: "--version", parts: 2,
			places: []string{"/opt/homebrew/opt/php*/bin/php"},
			// Of "^7.3|^8.0", the last.
			asks: []frameworks.Sign{{Files: "composer.json", Pattern: `"php"\s*:\s*"(?:[^"]*\|)?\s*[~^]?(\d+\.\d+)`}},
		},
		images: func(_, version string) descriptor.Images {
			version = cmp.Or(version, "8.4")
			return descriptor.Images{Variant: version, Runtime: "php:" + version + "-fpm", Builder: "composer:2"}
		},
		detect: detectPHP, install: installComposer, hasAssets: true, programs: "vendor/bin",
	}
	fpm := php.tool
	fpm.program = "php-fpm"
	fpm.places = []string{"/usr/sbin/php-fpm*", "/usr/local/sbin/php-fpm", "/opt/homebrew/opt/php*/sbin/php-fpm"}
	runtime := php.runtime()
	runtime.NeedsBuild = func(dir string) bool { return has(dir, "composer.json package.json artisan") }
	runtime.Program = func(load *descriptor.Load) ([]string, error) {
		program, lack := fpm.find(apphost.Folder(load))
		if program == "" {
			return nil, errors.New(lack)
		}
		_, variables := php.commandVariables(load)
		maps.Copy(load.Variables, variables)
		load.Entrypoint = cmp.Or(load.Entrypoint, documentRoot(apphost.Folder(load)))
		self, err := os.Executable()
		return []string{self, "server", phphost.Role, program}, err
	}
	return runtime
}

// documentRoot is "" if no usual folder has an index.
func documentRoot(dir string) string {
	stated := frameworks.Sign{Files: "Procfile", Pattern: `^web:.*heroku-php-\w+.* ([\w/]+)$`}.Value(dir)
	index, found := frameworks.Sign{Files: "public/index.php web/index.php www/index.php webroot/index.php " +
		"public_html/index.php index.php"}.In(dir)
	if stated != "" || !found {
		return strings.TrimSuffix(stated, "/")
	}
	return path.Dir(index.File)
}

func detectPHP(dir string, project *descriptor.Project) error {
	if has(dir, "composer.json") {
		project.PackageManager = "Composer"
	}
	root := documentRoot(dir)
	if root == "" {
		return errors.New("this PHP project has no index.php, at its top or in public or web; " +
			"name the folder to serve with --entrypoint")
	}
	if project.Framework == "" && has(dir, root+"/.htaccess .htaccess") {
		project.Notes = []string{".htaccess is not followed, except where it closes a folder below the top. " +
			"Paths that name no file go to index.php"}
	}
	project.Start = descriptor.Start{Kind: api.App, Entrypoint: root}
	return nil
}

func installComposer(ctx context.Context, b *descriptor.Build) error {
	// An archive has no empty folders, and these hold only what git ignores.
	if frameworks.Find(api.PHP, b.Dir).Name == "Laravel" {
		for folder := range strings.FieldsSeq("bootstrap/cache storage/logs storage/framework/cache/data " +
			"storage/framework/sessions storage/framework/views") {
			path := filepath.Join(b.Dir, folder)
			if err := errors.Join(os.MkdirAll(path, 0o755), os.WriteFile(path+"/.keep", nil, 0o644)); err != nil {
				return err
			}
		}
	}
	if !b.Has(b.Dir, "composer.json") {
		return nil
	}
	// A builder's PHP may be later than the one that runs the app.
	return b.Shell(ctx, b.Dir, "composer install --no-dev --optimize-autoloader --no-interaction --no-progress "+
		"--ignore-platform-req=php+", "COMPOSER_ALLOW_SUPERUSER=1")
}
