package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/node"
	"fission.local/fission/pkg/cli/internal/serverless"
	"fission.local/fission/pkg/server/api"
)

// apiPrefix is where the server of a workspace answers, beside its site.
const apiPrefix = "/api"

// readWorkspace returns nil unless the folder only holds packages, of which one is a site and one a server.
func (a *App) readWorkspace() *serverless.Project {
	found, _ := runtimes.Detect(api.Binary, a.dir)
	startsEach := regexp.MustCompile(
		`\b(?:turbo|concurrently|npm-run-all|run-p|lerna|nx)\b|\s(?:-r|--recursive|--workspaces|--parallel)\b`)
	startsNothing := a.needsImage || startsEach.MatchString(node.Script(a.dir, "start"))
	if !startsNothing || found.Command != "" || foundDockerfile(a.dir) != "" {
		return nil
	}
	var built, plain, servers []string
	for _, folder := range packagesOf(a.dir) {
		member := &App{alone: true}
		_ = member.Open(folder) // One that cannot be opened is neither.
		switch site, isBuilt := member.detectSite(); {
		case isBuilt:
			built = append(built, folder)
		case site != nil:
			plain = append(plain, folder)
		case member.IsApp():
			servers = append(servers, folder)
		}
	}
	if len(built) == 0 {
		built = plain
	}
	if len(built) != 1 || len(servers) != 1 {
		return nil
	}
	part := func(folder string, route *serverless.Route) *serverless.Function {
		dir, _ := filepath.Rel(a.dir, folder)
		route.Prefix, route.Methods = true, []string{api.AnyMethod}
		return &serverless.Function{Name: filepath.Base(folder), Dir: dir, Routes: []*serverless.Route{route}}
	}
	return &serverless.Project{File: "the workspace", Functions: []*serverless.Function{
		part(servers[0], &serverless.Route{Path: apiPrefix, KeepPrefix: namesAPIPrefix(servers[0])}),
		part(built[0], &serverless.Route{}),
	}}
}

// packagesOf lists a workspace's members, and the folders at its top, where a server in another language would be.
func packagesOf(dir string) []string {
	const most = 50
	folders := node.Members(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, folder := entry.Name(), filepath.Join(dir, entry.Name())
		isAside := slices.Contains([]string{"docs", "examples", "scripts", "test", "tests", "e2e"}, name)
		holdsMember := func(member string) bool { return strings.HasPrefix(member+"/", folder+"/") }
		if entry.IsDir() && name[0] != '.' && !isAside && !runtimes.Ignored(name) &&
			!slices.ContainsFunc(folders, holdsMember) {
			folders = append(folders, folder)
		}
	}
	if len(folders) > most {
		return nil
	}
	return folders
}

// namesAPIPrefix reports whether a server's own routes begin with apiPrefix. Otherwise the router takes that off, as
// the proxy of the site's development server would.
func namesAPIPrefix(dir string) (names bool) {
	const mostFiles, mostBytes = 5000, 256 << 10
	pattern := regexp.MustCompile("[\"'`]/api[\"'`/]|(?i:prefix|path)\\(r?[\"']\\^?api\\b|namespace :api\\b")
	left := mostFiles
	_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		left--
		switch {
		case err != nil || left < 0 || names:
			return fs.SkipAll
		case entry.IsDir() && file != dir && (entry.Name()[0] == '.' || runtimes.Ignored(entry.Name())):
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() < mostBytes &&
			len(runtimes.Recognize(entry.Name())) > 0 {
			text, _ := os.ReadFile(file) // Packing reports one that cannot be read.
			names = pattern.Match(text)
		}
		return nil
	})
	return names
}
