package python

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

const maxEntryDepth = 4

// entry is a way to start a project, as the text of one of its files suggests. No code is run to find it.
type entry struct {
	descriptor.Start
	framework string
	// file is relative to the project, and name is the app or the function in it.
	file, name string
	// maker is the class or the function whose result is the app.
	maker     string
	isFactory bool
	// isScript marks a file that is meant to be run by hand.
	isScript bool
}

// findEntries returns the likeliest entries of a project: one, several that are equally likely, or none.
func findEntries(dir string) ([]entry, error) {
	var entries []entry
	reader := newEntryReader()
	err := filepath.WalkDir(dir+"/", func(file string, item fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(dir, file)
		switch {
		case err != nil || relative == ".":
			return err
		case item.IsDir() && !mayHoldEntry(file, relative):
			return filepath.SkipDir
		case !item.IsDir() && isEntryFile(item.Name()):
			text, _ := textfile.Read(file) // Packing reports a file that cannot be read.
			entries = append(entries, reader.read(relative, string(text))...)
		}
		return nil
	})
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
		return slices.ContainsFunc(entries, e.givesWayTo)
	})
	if len(entries) == 0 {
		return nil, err
	}
	best := slices.MinFunc(entries, compareEntries)
	return slices.DeleteFunc(entries, func(e entry) bool { return compareEntries(e, best) != 0 }), err
}

func mayHoldEntry(dir, relative string) bool {
	skipped := strings.Fields("test tests docs examples migrations build dist node_modules site-packages __pycache__")
	name := filepath.Base(dir)
	return !strings.Contains(name, ".") && !slices.Contains(skipped, name) &&
		strings.Count(relative, "/") < maxEntryDepth && findFile(dir, "pyvenv.cfg") == "" && findFile(dir, projectFile) == ""
}

func isEntryFile(name string) bool {
	stem, ok := strings.CutSuffix(strings.ToLower(name), ".py")
	return ok && !strings.HasPrefix(stem, "test_") && !strings.HasSuffix(stem, "_test") &&
		!slices.Contains([]string{"tests", "conftest", "setup", "manage"}, stem)
}

// givesWayTo reports whether another entry is the same app in a better form.
func (e entry) givesWayTo(other entry) bool {
	if e.isFactory {
		return other.maker == e.name
	}
	// Django makes both wsgi.py and asgi.py. Only a project that has added to the second needs it.
	return path.Dir(e.file) == path.Dir(other.file) &&
		(e.maker == "get_asgi_application" && other.maker == "get_wsgi_application" ||
			e.maker == "get_wsgi_application" && other.maker == "ProtocolTypeRouter")
}

// compareEntries puts the likelier first.
func compareEntries(a, b entry) int { return slices.Compare(a.rank(), b.rank()) }

func (e entry) rank() []int {
	usualFiles := strings.Fields("main app application wsgi asgi server index __init__ lambda_function handler")
	usualNames := strings.Fields("app application create_app make_app lambda_handler handler main")
	penalty := map[bool]int{true: 1}
	return []int{
		penalty[e.isScript],
		penalty[!slices.Contains(usualFiles, strings.TrimSuffix(path.Base(e.file), ".py"))],
		strings.Count(strings.TrimPrefix(e.file, "src/"), "/"),
		penalty[!slices.Contains(usualNames, e.name)],
	}
}

// entryReader holds the patterns, which are compiled only when a project is read.
type entryReader struct{ docstring, assignment, function, imported, readsPort *regexp.Regexp }

func newEntryReader() entryReader {
	return entryReader{
		docstring:  regexp.MustCompile(`(?s)""".*?"""|'''.*?'''`),
		assignment: regexp.MustCompile(`(?m)^(\w+)(?:, *\w+)? *(?::[^=\n]+)?= *(?:\w+ *= *)?(?:\w+\.)*(\w+)\(`),
		function:   regexp.MustCompile(`(?m)^(@.*\n)?(?:async )?def (\w+)\(\s*(\w*)[^,)]*(?:,\s*(\w*))?`),
		imported:   regexp.MustCompile(`(?m)^\s*(?:from|import) (flask|fastapi|starlette|django|quart|litestar)\b`),
		readsPort:  regexp.MustCompile(`(environ|getenv).{1,6}["']PORT["']`),
	}
}

// read returns a file's apps, or else its handlers, or else the file itself if it is a server.
func (r entryReader) read(file, text string) []entry {
	text = r.docstring.ReplaceAllString(text, `""`)
	entries := r.apps(text)
	if len(entries) == 0 {
		entries = r.functions(text)
	}
	if r.readsPort.MatchString(text) && !slices.ContainsFunc(entries, func(e entry) bool { return !e.isScript }) {
		command := "python3 '" + strings.ReplaceAll(file, "'", `'\''`) + "'"
		return []entry{{Start: descriptor.Start{Command: command}, file: file, isScript: true}}
	}
	for i := range entries {
		e := &entries[i]
		e.file, e.Entrypoint = file, entrypointOf(file, e.name)
		if imported := r.imported.FindStringSubmatch(text); imported != nil && e.Kind == api.App {
			e.framework = cmp.Or(e.framework, frameworkOf(imported[1]))
		}
	}
	return entries
}

func (r entryReader) apps(text string) (apps []entry) {
	for _, match := range r.assignment.FindAllStringSubmatch(text, -1) {
		name, maker := match[1], match[2]
		isUsualName := name == "app" || name == "application"
		if frameworkOf(maker) != "" || isUsualName && strings.Contains(strings.ToLower(maker), "app") {
			app := descriptor.Start{Kind: api.App}
			apps = append(apps, entry{Start: app, framework: frameworkOf(maker), name: name, maker: maker})
		}
	}
	// A name that is assigned twice, as when middleware wraps an app, is one app.
	return slices.CompactFunc(apps, func(a, b entry) bool { return a.name == b.name })
}

func (r entryReader) functions(text string) []entry {
	kinds := map[api.FunctionKind][]entry{}
	for _, match := range r.function.FindAllStringSubmatch(text, -1) {
		decorated, first, second := match[1] != "", strings.Trim(match[3], "_"), strings.Trim(match[4], "_")
		e := entry{name: match[2], isFactory: match[2] == "create_app" || match[2] == "make_app"}
		switch {
		case e.isFactory, (e.name == "app" || e.name == "application") && second != "":
			e.Kind = api.App
		case first == "event" && (second == "context" || second == "ctx"),
			match[4] != "" && (e.name == "lambda_handler" || e.name == "handler"):
			e.Kind, e.framework = api.Lambda, "AWS Lambda"
		case e.name != "main":
			continue
		case first != "":
			e.Kind = api.PlainFunction
			fallthrough
		default:
			e.isScript = decorated || strings.Contains(text, "__main__")
			if !strings.Contains(text, "return") && !strings.Contains(text, "yield") && second == "" {
				continue // Such a main only prints, as the one that "uv init" writes does.
			}
		}
		kinds[e.Kind] = append(kinds[e.Kind], e)
	}
	for _, kind := range []api.FunctionKind{api.App, api.Lambda, api.PlainFunction} {
		if len(kinds[kind]) > 0 {
			return kinds[kind]
		}
	}
	return kinds[""]
}

// frameworkOf takes the name of a framework's module, or of what makes its app.
func frameworkOf(name string) string { return frameworks.Making(api.Python, name) }

func entrypointOf(file, name string) string {
	module := strings.TrimSuffix(strings.TrimSuffix(file, ".py"), "/__init__")
	if strings.Contains(module, ".") {
		return name // No import can name the file, but the runtime finds a folder's only script.
	}
	return strings.ReplaceAll(module, "/", ".") + "." + name
}
