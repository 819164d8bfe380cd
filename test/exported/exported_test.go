// Package exported checks the Go names that other programs can import.
package exported

import (
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"fission.local/fission/internal/released"
	_ "fission.local/fission/pkg/cli" // So that go test runs this again when any package changes.
)

const module = "fission.local/fission/"

func TestNoReleasedNameOrJSONFieldHasGone(t *testing.T) {
	listing, err := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}",
		module+"pkg/...", module+"manifests").Output()
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(string(listing)) {
		path, compiled, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(path, "/internal") {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(compiled) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				lines = append(lines, describe(pkg.Name()+"."+name, pkg.Scope().Lookup(name))...)
			}
		}
	}
	released.Check(t, "testdata/released.txt", lines)
}

// describe gives a line for the object, and one for each of its methods and fields.
func describe(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		if object.Val().Kind() == constant.String {
			return []string{name + " = " + object.Val().ExactString()}
		}
	case *types.TypeName:
		lines, receiver := []string{name}, object.Type()
		if !types.IsInterface(receiver) {
			receiver = types.NewPointer(receiver)
		}
		for method := range types.NewMethodSet(receiver).Methods() {
			if m := method.Obj(); m.Exported() && strings.HasPrefix(m.Pkg().Path(), module) {
				lines = append(lines, name+"."+m.Name()+" "+typeText(m.Type()))
			}
		}
		return append(lines, fields(name, object.Type())...)
	}
	return []string{name + " " + typeText(object.Type())}
}

// fields includes those of our own embedded structs, so that a field may move into one.
func fields(name string, t types.Type) (lines []string) {
	structure, ok := t.Underlying().(*types.Struct)
	if !ok {
		return nil
	}
	for i := range structure.NumFields() {
		field := structure.Field(i)
		if field.Embedded() && strings.HasPrefix(field.Type().String(), module) {
			lines = append(lines, fields(name, field.Type())...)
		}
		if !field.Exported() {
			continue
		}
		line := name + "." + field.Name() + " " + typeText(field.Type())
		if key, _, _ := strings.Cut(reflect.StructTag(structure.Tag(i)).Get("json"), ","); key != "" {
			line += " json:" + key
		}
		lines = append(lines, line)
	}
	return lines
}

// typeText leaves out the names of parameters, on which no caller depends.
func typeText(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var texts []string
		for variable := range tuple.Variables() {
			texts = append(texts, typeText(variable.Type()))
		}
		return strings.Join(texts, ", ")
	}
	parameters := list(signature.Params())
	if signature.Variadic() {
		parameters += "..."
	}
	return fmt.Sprintf("func(%s) (%s)", parameters, list(signature.Results()))
}
