package specdir

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// File is one file outside the specs, which a command is given with --file.
type File struct {
	// Path is "-" for Stdin.
	Path  string
	Stdin io.Reader
	// Namespace is for a document that names none or, with ForceNamespace, for any.
	Namespace      string
	ForceNamespace bool
	// Warn hears of what is not read.
	Warn func(Problem)
}

// Workflow reads a manifest or a bare spec, and says where each mistake is. A name picks one of several workflows, or
// renames the only one. Fallback is the name of a workflow that then has none.
func (f File) Workflow(name, fallback string) (*api.Workflow, error) {
	r, document, err := f.choose(string(api.KindWorkflow), name)
	if err != nil {
		return nil, err
	}
	workflow, d := &api.Workflow{}, decoder{reader: r, source: document.source, strict: true}
	if lookup(document.root, "spec") == nil && d.kindOf(document.root) == "" {
		d.decode(document.root, reflect.ValueOf(&workflow.Spec).Elem(), "spec")
	} else {
		d.decode(document.root, reflect.ValueOf(workflow).Elem(), "")
	}
	workflow.Name = cmp.Or(name, workflow.Name, fallback)
	r.addObject(document.source, document.root, workflow)
	if workflow.Name == "" {
		return nil, Problems{document.source.Problem("", "the workflow has no name; give it one with --name")}
	}
	return workflow, f.finish(r, document.source.Explain(api.Validate(workflow)))
}

// Run reads the manifest of a WorkflowRun.
func (f File) Run() (*api.WorkflowRun, error) {
	r, document, err := f.choose(api.KindWorkflowRun, "")
	if err != nil {
		return nil, err
	}
	var stated api.WorkflowRun
	decoder{reader: r, source: document.source, strict: true}.decode(document.root, reflect.ValueOf(&stated).Elem(), "")
	if f.ForceNamespace || stated.Namespace == "" {
		stated.Namespace = f.Namespace
	}
	if stated.Spec.WorkflowRef == "" {
		r.problems = append(r.problems, document.source.Problem("spec.workflowRef", "is required"))
	}
	run := api.NewRun(stated.Namespace, stated.Spec.WorkflowRef, stated.Name, stated.Spec.Input)
	return run, f.finish(r, nil)
}

// choose finds the one document of a kind. A document that states no kind is taken for one.
func (f File) choose(kind, name string) (*reader, parsed, error) {
	text, err := f.read()
	if err != nil {
		return nil, parsed{}, fmt.Errorf("%s: %w", f.Path, err)
	}
	r := newReader(Options{Namespace: f.Namespace, ForceNamespace: f.ForceNamespace})
	r.parse(f.Path, text)
	found := slices.DeleteFunc(r.pending, func(document parsed) bool {
		stated := decoder{reader: r, source: document.source}.kindOf(document.root)
		other := stated != "" && !strings.EqualFold(stated, kind)
		if other {
			f.Warn(document.source.Problem("kind", "this command takes only a %s, so the %s is skipped", kind, stated))
		}
		return other
	})
	if named := slices.IndexFunc(found, func(document parsed) bool {
		stated := lookup(document.root, "metadata", "name")
		return stated != nil && stated.Value == name
	}); named >= 0 {
		found = found[named : named+1]
	}
	if len(r.problems) > 0 {
		return nil, parsed{}, r.problems.Err()
	}
	if len(found) > 1 && kind == string(api.KindWorkflow) {
		return nil, parsed{}, fmt.Errorf("%s holds %d workflows; pick one with --name", f.Path, len(found))
	}
	if len(found) != 1 {
		return nil, parsed{}, fmt.Errorf("%s holds %d documents of the kind %s, and must hold one", f.Path, len(found), kind)
	}
	return r, found[0], nil
}

func (f File) read() ([]byte, error) {
	if f.Path == "-" {
		return io.ReadAll(io.LimitReader(f.Stdin, maxFileBytes))
	}
	return readFile(f.Path)
}

// finish joins what is wrong with a document's form and with its meaning, so that one run shows it all.
func (f File) finish(r *reader, invalid Problems) error {
	for _, warning := range r.Warnings {
		f.Warn(warning)
	}
	problems := slices.Concat(r.problems, invalid).Sorted()
	if len(problems) < 2 {
		return problems.Err()
	}
	return fmt.Errorf("%s has %d mistakes:%s", f.Path, len(problems), problems.list())
}
