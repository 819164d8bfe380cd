package buildprocess

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/driver"
)

// settings are what package managers read in a user's home. Each app's builds get a home with links to them.
var settings = []confine.Place{
	{Folder: ".", Entries: ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .netrc .gitconfig .pip/pip.conf .gemrc .mavenrc " +
		".bundle/config .m2/settings.xml .m2/settings-security.xml .m2/toolchains.xml .composer/config.json " +
		".composer/auth.json"},
	{Folder: ".config", Variable: "XDG_CONFIG_HOME", Entries: "pip/pip.conf uv/uv.toml pypoetry/config.toml " +
		"pypoetry/auth.toml pnpm/rc go/env git/config composer/config.json composer/auth.json"},
	{Folder: ".config/composer", Variable: "COMPOSER_HOME", Entries: "config.json auth.json"},
	{Folder: ".cargo", Variable: "CARGO_HOME", Entries: "config config.toml"},
	{Folder: ".gradle", Variable: "GRADLE_USER_HOME", Entries: "gradle.properties init.gradle init.gradle.kts init.d"},
}

// namesCache reports whether a variable of the server would have builds write outside their own home.
func namesCache(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return strings.HasPrefix(name, "XDG_") || slices.Contains(strings.Fields("HOME TMPDIR GOPATH GOCACHE GOMODCACHE "+
		"NPM_CONFIG_CACHE NPM_CONFIG_STORE_DIR PNPM_HOME YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER BUN_INSTALL_CACHE_DIR "+
		"PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR CARGO_HOME CARGO_TARGET_DIR GRADLE_USER_HOME COMPOSER_HOME "+
		"COMPOSER_CACHE_DIR MISE_CACHE_DIR"), name)
}

// homeVariables also overrule the caches that the user's settings name.
func homeVariables(home, temporary string) []string {
	return []string{
		"HOME=" + home, "TMPDIR=" + temporary, "GOPATH=" + home + "/go", "GOMODCACHE=" + home + "/go/pkg/mod",
		"GOCACHE=" + home + "/.cache/go-build", "npm_config_cache=" + home + "/.npm", "PIP_CACHE_DIR=" + home + "/.cache/pip",
		"UV_CACHE_DIR=" + home + "/.cache/uv",
		// For root, Yarn 1 takes /usr/local/share in place of the home.
		"XDG_CACHE_HOME=" + home + "/.cache", "XDG_DATA_HOME=" + home + "/.local/share",
	}
}

// namedPaths returns the files and folders that variables name, such as a certificate or a folder of wheels.
func namedPaths(variables []string) (paths []string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		for path := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ' ' }) {
			if path = strings.TrimPrefix(path, "file://"); name != "PATH" && strings.Count(path, "/") > 1 && path[0] == '/' {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

const (
	// The caches of this many apps are kept, each until it has been unused for too long.
	maxAppCaches   = 32
	appCacheUnused = 14 * 24 * time.Hour
	// appCacheInUse is how long after a build began its caches stay, however many there are.
	appCacheInUse = time.Hour
)

// appFolder names the folder, among those of all apps, with a build's caches. The libraries that runtimes supply
// have one together, since no app has a say in those.
func appFolder(build driver.Build, job recipe.Job) string {
	pkg := build.Package
	isSource := func(library descriptor.Library) bool {
		return library.Manifest == pkg.Spec.Source.Filename && library.Content == string(pkg.Spec.Source.Literal)
	}
	if isStandard(build, job) && slices.ContainsFunc(runtimes.Get(job.Runtime).Libraries, isSource) {
		return "libraries"
	}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(pkg.Namespace+"/"+pkg.Name)))
}

func trimAppCaches(dir string) {
	entries, _ := os.ReadDir(dir)
	var folders []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			folders = append(folders, info)
		}
	}
	slices.SortFunc(folders, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for rank, folder := range folders {
		if unused := time.Since(folder.ModTime()); unused > appCacheUnused || rank >= maxAppCaches && unused > appCacheInUse {
			_ = confine.RemoveAll(filepath.Join(dir, folder.Name()))
		}
	}
}
