package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/pkg/server/api"
)

func detect(dir string) (descriptor.Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return descriptor.Project{}, err
	}
	p, err := loadProject(dir, "/")
	if err == nil {
		err = p.checkLocalDependencies()
	}
	if err != nil {
		return descriptor.Project{}, err
	}
	var found descriptor.Project
	row := frameworks.Find(api.Node, dir)
	row.Describe(&found)
	if p.app.exists {
		found.PackageManager = managerOf(p.root).name
	}
	found.Root, found.Include = p.outside()
	if _, skipped := p.app.startScript(row); skipped != "" {
		found.Notes = []string{frameworks.Skipped(`The "start" script`, skipped)}
	}
	if found.Site = p.app.site(row); found.Site != nil {
		return found, nil
	}
	switch starts, err := p.starts(); {
	case err != nil:
		return found, err
	case len(starts) == 1:
		found.Start = starts[0]
		return found, p.app.checkNeedsNoExpress(found.Start)
	default:
		found.Candidates = starts
	}
	return found, nil
}

// starts returns the way to start the app, or the candidates. A site has none. What the project states wins over its
// framework's usual way, and that over file names.
func (p *project) starts() ([]descriptor.Start, error) {
	m := p.app
	row := frameworks.Find(api.Node, m.dir)
	script, skipped := m.startScript(row)
	switch {
	case script != "":
		start, err := m.startOfScript(script)
		return []descriptor.Start{start}, err
	case m.site(row) != nil:
		return nil, nil
	case row.Start != descriptor.Start{}:
		return []descriptor.Start{row.Start}, nil
	}
	var fallback []descriptor.Start
	for _, stated := range []string{m.workerMain(), m.Main, fileOfScript(m.Scripts["dev"])} {
		if file := m.findScript(stated); file != "" {
			start, shape := classify(m.dir, file)
			fallback = []descriptor.Start{start}
			if shape != unknown {
				return fallback, nil
			}
		} else if stated != "" && stated == m.Main && m.Scripts["build"] != "" && path.Dir(path.Clean(stated)) != "." {
			return []descriptor.Start{m.startOfOutput(path.Clean(stated))}, nil
		}
	}
	starts, best := m.bestScripts()
	switch {
	case best == unknown && fallback != nil:
		return fallback, nil
	case best == unknown && p.root.dir == m.dir && len(p.members) > 0:
		var folders []string
		for _, member := range p.members {
			folders = append(folders, relative(m.dir, member.dir))
		}
		return nil, fmt.Errorf("this is the top of a workspace; deploy one of its packages, as in `fission deploy %s`. "+
			"They are: %s", folders[0], strings.Join(folders, ", "))
	case best == unknown && skipped != "":
		return nil, fmt.Errorf(`the "start" script in package.json runs a development server (%s), and no other way `+
			"to start was found; have it run the built app, or set --entrypoint or --command", skipped)
	case best == unknown && (row.Name == "SvelteKit" || row.Name == "Astro"):
		return nil, fmt.Errorf("this %s project's adapter builds for another platform; use its adapter for Node", row.Name)
	case len(starts) == 0:
		return nil, errors.New(`found nothing to start: there is no "start" script or "main" file in package.json, ` +
			"and no script at the top or in src; add one, or set --entrypoint or --command")
	}
	return starts, nil
}

// startOfScript runs a file in a process that is already started if it can, and the script itself otherwise.
func (m *manifest) startOfScript(name string) (descriptor.Start, error) {
	script := m.Scripts[name]
	expanded := m.expand(script)
	production := frameworks.ForProduction(expanded)
	if production != expanded {
		script = cmp.Or(production, "tsx "+fileOfScript(expanded))
	}
	stated := fileOfScript(script)
	if m.needsBun(script) {
		stated = ""
	}
	if stated == "." {
		stated = cmp.Or(m.Main, "index")
	}
	file := m.findScript(stated)
	switch {
	case stated == "" || m.Scripts["pre"+name] != "":
		if script != m.Scripts[name] {
			return descriptor.Start{Command: strings.TrimPrefix(m.Scripts["pre"+name]+" && "+script, " && ")}, nil
		}
		if m.DevEngines.PackageManager != nil { // npm refuses to run in a project that asks for another manager.
			return descriptor.Start{Command: managerName(m) + " run " + name}, nil
		}
		if name != "start" {
			return descriptor.Start{Command: "npm run " + name}, nil
		}
		return descriptor.Start{Command: "npm start"}, nil
	case file != "":
		start, shape := classify(m.dir, file)
		if shape != exportsHandler || readSource(m.dir, file).has(`\.listen\(`) {
			start = descriptor.Start{Entrypoint: file, Kind: api.App}
		}
		return start, nil
	case m.Scripts["build"] != "" || len(m.installScripts()) > 0:
		return descriptor.Start{Entrypoint: path.Clean(stated), Kind: api.App}, nil
	}
	return descriptor.Start{}, fmt.Errorf(`the "start" script in package.json runs %s, which does not exist, `+
		`and there is no "build" script to make it; correct the script, or set --entrypoint`, stated)
}

// fileOfScript returns the file that a script runs, if leaving out the rest of the script would change nothing.
func fileOfScript(script string) string {
	const (
		variables = `(?:cross-env +)?(?:(?:NODE_ENV=production|PORT=\d+) +)*`
		program   = `(?:npx +)?(?:node|nodemon|tsx(?: +watch)?|ts-node(?:-dev)?|bun(?: +run)?)`
		flags     = `(?: +--(?:watch|hot|enable-source-maps|no-warnings|experimental-(?:strip|transform)-types|` +
			`env-file(?:-if-exists)?[= ]\.env\S*|import[= ]tsx))*`
	)
	match := regexp.MustCompile(`^ *` + variables + program + flags + ` +([\w.][\w./-]*) *$`).FindStringSubmatch(script)
	if match == nil {
		return ""
	}
	return match[1]
}

// startOfOutput judges a file that the build script will make by the source of the same name.
func (m *manifest) startOfOutput(output string) descriptor.Start {
	stem := strings.TrimSuffix(output, path.Ext(output))
	file := cmp.Or(m.findScript("src/"+path.Base(stem)), m.findScript(path.Base(stem)))
	if file == "" {
		return descriptor.Start{Entrypoint: output}
	}
	start, _ := classify(m.dir, file)
	if start.Entrypoint == file {
		start.Entrypoint = output
	} else {
		start.Entrypoint = stem + path.Ext(start.Entrypoint)
	}
	return start
}

// workerMain is the entry of a project that was made for wrangler.
func (m *manifest) workerMain() string {
	for _, name := range []string{"wrangler.jsonc", "wrangler.json", "wrangler.toml"} {
		if match := source(readText(m.dir, name)).find(`(?m)^[\s{]*"?main"?\s*[=:]\s*["'](.+?)["']`); match != nil {
			return match[1]
		}
	}
	return ""
}

// findScript resolves a name as Node does, and to TypeScript too. It returns "" if there is no such file.
func (m *manifest) findScript(name string) string {
	if name == "" || !filepath.IsLocal(name) {
		return ""
	}
	for _, stem := range []string{name, name + "/index"} {
		for _, suffix := range append([]string{""}, suffixes()...) {
			if isFile(filepath.Join(m.dir, stem+suffix)) {
				return path.Clean(stem + suffix)
			}
		}
	}
	return ""
}

// bestScripts returns the scripts near the top that look most like an entry.
func (m *manifest) bestScripts() (starts []descriptor.Start, best shape) {
	usual := regexp.MustCompile(`(?i)^(?:src/)?(?:index|server|app|main|handler|worker|lambda)\.`)
	tooling := regexp.MustCompile(`(?i)^\.|\.(?:config|conf|test|spec|d)\.|^tests?\.`)
	var ranks []int
	for _, folder := range []string{".", "src"} {
		entries, _ := os.ReadDir(filepath.Join(m.dir, folder))
		for _, entry := range entries {
			name := path.Join(folder, entry.Name())
			isScript := slices.Contains(suffixes(), strings.ToLower(path.Ext(name))) && !entry.IsDir()
			if !isScript || tooling.MatchString(entry.Name()) || isTypeScript(name) && isCompiled(m.dir+"/"+name) {
				continue
			}
			start, shape := classify(m.dir, name)
			rank := []int{count(shape != unknown), count(usual.MatchString(name)), int(shape), count(folder == ".")}
			if order := slices.Compare(rank, ranks); order > 0 {
				starts, best, ranks = []descriptor.Start{start}, shape, rank
			} else if order == 0 {
				starts = append(starts, start)
			}
		}
	}
	return starts, best
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func suffixes() []string { return []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx"} }

func hasFunction(dir string) bool {
	m, err := readManifest(dir)
	if err != nil {
		return false
	}
	file := cmp.Or(m.findScript(m.Main), m.findScript("index"), m.findScript("main.js"))
	if scripts, _ := fs.Glob(os.DirFS(dir), "*.*js"); file == "" && len(scripts) > 0 {
		file = scripts[0]
	}
	value, _ := readSource(dir, file).export("default")
	_, isFunction := value.parameters()
	return isFunction
}
