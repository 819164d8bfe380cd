package golang

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/gohost"
)

// source is what a folder's Go files show without a compiler.
type source struct {
	// name is the package's, and "" if the folder has no Go files.
	name    string
	hasMain bool
	// serves is set if it has words with which programs start a server.
	serves bool
	// handlers are the exported functions that take a request, and Handler whatever that is.
	handlers []string
}

func readSource(dir string) (found source) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := strings.ToLower(entry.Name()); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			if text, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
				found.add(text)
			}
		}
	}
	slices.Sort(found.handlers)
	return found
}

func (s *source) add(text []byte) {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	if has("//go:build ignore") || has("//go:build tools") {
		return
	}
	// A file with errors is read as far as it goes. The compiler reports them.
	file, _ := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if s.name != "main" {
		s.name = file.Name.Name
	}
	s.serves = s.serves || slices.ContainsFunc([]string{`"PORT"`, ".Listen", ".Serve(", ".Run(", ".Start("}, has)
	symbols := map[string]string{}
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.GenDecl:
			collectVariables(declaration, symbols)
		case *ast.FuncDecl:
			if name := declaration.Name; declaration.Recv == nil {
				s.hasMain = s.hasMain || name.Name == "main"
				if name.Name == gohost.DefaultEntrypoint || name.IsExported() && takesRequest(declaration) {
					s.handlers = append(s.handlers, name.Name)
				}
			}
		}
	}
	if symbols[gohost.DefaultEntrypoint] != "" {
		s.handlers = append(s.handlers, gohost.DefaultEntrypoint)
	}
}

func takesRequest(function *ast.FuncDecl) bool {
	parameters := function.Type.Params.List
	if len(parameters) < 2 {
		return false
	}
	pointer, ok := parameters[len(parameters)-1].Type.(*ast.StarExpr)
	if !ok {
		return false
	}
	name, ok := pointer.X.(*ast.SelectorExpr)
	return ok && name.Sel.Name == "Request"
}

// isApp tells a server from a function whose main is only there to please the compiler.
func (s source) isApp() bool { return s.hasMain && (s.serves || len(s.handlers) == 0) }

func (s source) hasDefaultHandler() bool {
	return slices.Contains(s.handlers, gohost.DefaultEntrypoint)
}

// mainPackages lists a folder's programs by their paths from it: the folder itself, or else those in its "cmd".
func mainPackages(dir string) (folders []string) {
	if readSource(dir).name == "main" {
		return []string{"."}
	}
	entries, _ := os.ReadDir(filepath.Join(dir, "cmd"))
	for _, entry := range entries {
		if folder := filepath.Join("cmd", entry.Name()); readSource(filepath.Join(dir, folder)).hasMain {
			folders = append(folders, folder)
		}
	}
	return folders
}

// findAbove returns the nearest folder from dir up to top that has a file, or "".
func findAbove(dir, top, name string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
		if dir == top || dir == filepath.Dir(dir) {
			return ""
		}
	}
}
