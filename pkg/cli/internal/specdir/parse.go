package specdir

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"fission.local/fission/internal/suggest"
	"fission.local/fission/pkg/server/api"
)

// parsed is a document that waits to be decoded until the variables are known.
type parsed struct {
	source Source
	root   *yaml.Node
}

// parse takes in the documents of one file. It decodes only a DeploymentConfig.
func (r *reader) parse(file string, text []byte) {
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return
		}
		if err == nil {
			// Only decoding finds repeated keys, and aliases that never end or multiply.
			err = document.Decode(new(any))
		}
		if err != nil {
			r.problems = append(r.problems, blameTab(syntaxProblem(file, max(document.Line, 1), err), text))
			return
		}
		root := document.Content[0]
		switch source := (Source{File: file, lines: map[string]int{"": root.Line}}); {
		case root.ShortTag() == "!!null":
		case root.Kind != yaml.MappingNode:
			r.problems = append(r.problems, source.Problem("", "a document must be a set of fields, with kind among them"))
		case strings.EqualFold(decoder{reader: r, source: source}.kindOf(root), kindDeployment):
			r.addConfig(source, root)
		default:
			r.pending = append(r.pending, parsed{source, root})
		}
	}
}

// syntaxProblem takes the line out of the library's message, which is the only place that has it.
func syntaxProblem(file string, line int, err error) Problem {
	form := regexp.MustCompile(`^(?:yaml: )?(?:unmarshal errors:\s+)?(?:line (\d+): )?(.*)`)
	parts := form.FindStringSubmatch(err.Error())
	if number, err := strconv.Atoi(parts[1]); err == nil {
		line = number
	}
	return Problem{File: file, Line: line, Message: "not valid YAML: " + parts[2]}
}

// blameTab names a tab in the indentation, which the library reports at an earlier line or as any other character.
func blameTab(problem Problem, text []byte) Problem {
	for i, line := range strings.Split(string(text), "\n") {
		near := i+1 == problem.Line && strings.Contains(problem.Message, "cannot start any token") ||
			i+1 >= problem.Line && strings.Contains(problem.Message, "tab character")
		if near && strings.HasPrefix(strings.TrimLeft(line, " -"), "\t") {
			problem.Line, problem.Message = i+1, "not valid YAML: this line is indented with a tab; use spaces"
			break
		}
	}
	return problem
}

func (r *reader) addPending() {
	for _, document := range r.pending {
		r.add(document.source, document.root)
	}
}

func (r *reader) add(source Source, root *yaml.Node) {
	decoder := decoder{reader: r, source: source}
	kind := decoder.kindOf(root)
	known := slices.IndexFunc(Kinds(), func(known api.Kind) bool { return strings.EqualFold(string(known), kind) })
	switch {
	case known >= 0:
		obj := Kinds()[known].New()
		decoder.strict = api.KindOf(obj) == api.KindWorkflow
		decoder.decode(root, reflect.ValueOf(obj).Elem(), "")
		r.addObject(source, root, obj)
	case strings.EqualFold(kind, kindUpload):
		upload := &Upload{Source: source}
		decoder.decode(root, reflect.ValueOf(upload).Elem(), "")
		r.Uploads = append(r.Uploads, upload)
	case strings.EqualFold(kind, api.KindWorkflowRun):
		r.problems = append(r.problems, source.Problem("kind", "specs start no runs, since a later apply could start "+
			"one again. Move it out of the specs, and start it with: fission workflow run -f FILE"))
	default:
		r.skip(source, root, kind)
	}
}

func (r *reader) skip(source Source, root *yaml.Node, kind string) {
	names := []string{kindDeployment, kindUpload}
	for _, kind := range Kinds() {
		names = append(names, string(kind))
	}
	warning := source.Problem("kind", "specs do not deploy a %q, so this document is skipped", kind)
	nearest, misspelt := suggest.Nearest(kind, names)
	switch {
	case kind == "":
		warning.Message = "is missing, so this document is skipped"
		misspelt = lookup(root, "metadata") != nil
	case strings.EqualFold(kind, string(api.KindSecret)) || strings.EqualFold(kind, string(api.KindConfigMap)):
		warning.Message += ". Make it with: fission " + strings.ToLower(kind) + " create"
	case strings.EqualFold(kind, "FissionTenant"):
		warning.Message = "a FissionTenant is not supported, and is skipped: every namespace can hold functions without one"
	case misspelt:
		warning.Message += ". Did you mean " + strconv.Quote(nearest) + "?"
	}
	r.Warnings = append(r.Warnings, warning)
	if misspelt {
		r.Misspelt = append(r.Misspelt, warning)
	}
}
