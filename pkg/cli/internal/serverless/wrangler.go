package serverless

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

// WorkerVariable holds a Worker's settings for the Node runtime. They belong to its code, and not to a stage.
const WorkerVariable = "FISSION_WORKER"

// workerSettings is what node/worker.js reads.
type workerSettings struct {
	// JSON names the variables that are no strings.
	JSON   []string      `json:"json,omitempty"`
	Assets *workerAssets `json:"assets,omitempty"`
}

type workerAssets struct {
	Directory string `json:"directory"`
	Binding   string `json:"binding,omitempty"`
	NotFound  string `json:"notFound,omitempty"`
	// WorkerFirst has patterns of paths that go to the Worker although they may name a file.
	WorkerFirst []string `json:"workerFirst,omitempty"`
}

func (p *Project) readWrangler(dir, stage string) (recognised bool, _ error) {
	root, err := readWranglerFile(filepath.Join(dir, p.File))
	if err != nil {
		return false, err
	}
	document := newDocument(root)
	document.ignore("$schema", "name", "compatibility_date", "compatibility_flags")
	staged := newDocument(nil)
	if document.peek("env", stage).exists() {
		staged = document.get("env", stage)
	}
	setting := func(name string) node { return staged.get(name).or(document.get(name)) }
	fn := &Function{Dir: ".", Variables: map[string]string{}}
	main, assets := setting("main").text(), setting("assets")
	switch _, err := os.Stat(filepath.Join(dir, main)); {
	case main != "" && err == nil:
		// A stage inherits no variables, as at Cloudflare.
		p.readWorker(fn, main, staged.or(document).get("vars"), assets, setting("triggers"))
	case main == "" && assets.get("directory").text() != "":
		if err := fn.readAssetsOnly(dir, assets); err != nil {
			return false, err
		}
	default: // A framework's build makes the Worker, or the file is for Pages.
		return false, nil
	}
	route := &Route{Methods: []string{api.AnyMethod}, Prefix: true}
	hasRoutes := staged.or(document).peek("routes").exists() || staged.or(document).peek("route").exists()
	if setting("workers_dev").value == false && !hasRoutes {
		route.Guard = "having no public address"
	}
	fn.Routes, p.Functions = []*Route{route}, []*Function{fn}
	p.Skipped = append(p.Skipped, document.unread()...)
	return true, nil
}

func readWranglerFile(name string) (root map[string]any, _ error) {
	text, err := textfile.Read(name)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(name) != ".toml" {
		err := json.Unmarshal(plainJSON(text), &root)
		return root, err
	}
	err = toml.Unmarshal(text, &root)
	if broken, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := broken.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return root, err
}

// plainJSON removes comments, and then the commas that end a list.
func plainJSON(text []byte) []byte {
	const quoted = `("(?:\\.|[^"\\])*")`
	text = regexp.MustCompile(quoted+`|//.*|(?s:/\*.*?\*/)`).ReplaceAll(text, []byte("$1"))
	return regexp.MustCompile(quoted+`|,(\s*[\]}])`).ReplaceAll(text, []byte("$1$2"))
}

func (p *Project) readWorker(fn *Function, main string, variables, assets, triggers node) {
	fn.Language, fn.Entrypoint, fn.Kind = api.Node, path.Clean(main), api.App
	var settings workerSettings
	for name, variable := range variables.fields() {
		text, isText := variable.value.(string)
		if !isText {
			encoded, _ := json.Marshal(variable.value) // It was decoded from JSON or TOML.
			text, settings.JSON = string(encoded), append(settings.JSON, name)
		}
		fn.Variables[name] = text
		variable.ignoreAll()
	}
	if assets.exists() {
		first := assets.get("run_worker_first")
		if first.value == true {
			first.value = "/*"
		}
		settings.Assets = &workerAssets{
			// Cloudflare's plugin for Vite leaves the folder unsaid.
			Directory: path.Clean(assets.get("directory").or(node{value: "dist/client"}).text()),
			Binding:   assets.get("binding").text(), NotFound: assets.get("not_found_handling").text(),
			WorkerFirst: first.texts(),
		}
	}
	encoded, _ := json.Marshal(settings)
	fn.Variables[WorkerVariable] = string(encoded)
	for _, cron := range triggers.get("crons").items() {
		timer := api.TimeTriggerSpec{Cron: fromQuartz(cron.text())}
		p.addTimer(fn, cron.place, cron.text(), timer, url.Values{"cron": {cron.text()}})
	}
}

func (fn *Function) readAssetsOnly(dir string, assets node) error {
	fn.Site = &api.Site{Directory: path.Clean(assets.get("directory").text())}
	if assets.get("not_found_handling").is("single-page-application") {
		fn.Site.Fallback = "index.html"
	}
	ignored, _ := textfile.Read(filepath.Join(dir, fn.Site.Directory, ".assetsignore"))
	for line := range strings.Lines(string(ignored)) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '!' || strings.Contains(strings.TrimSuffix(strings.TrimPrefix(line, "**/"), "/**"), "**"):
			return fmt.Errorf(".assetsignore has the line %q, which is not supported\n"+
				"Move its lines to .fissionignore, which takes all that .gitignore does", line)
		case strings.Contains(strings.TrimSuffix(strings.TrimPrefix(line, "**/"), "/"), "/"):
			fn.Exclude = append(fn.Exclude, "./"+path.Join(fn.Site.Directory, strings.TrimSuffix(line, "/**")))
		default:
			fn.Exclude = append(fn.Exclude, line)
		}
	}
	return nil
}
