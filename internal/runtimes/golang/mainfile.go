package golang

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// renamedMain is the new name of a package's own main function. It is as long as the old one.
const renamedMain = "_app"

// writeMain adds a main function that offers the package's own, and each of its exported symbols, to the host.
func writeMain(dir, hostPackage string, files []string) (hasMain bool, err error) {
	symbols := map[string]string{}
	for _, name := range files {
		path := filepath.Join(dir, name)
		source, err := os.ReadFile(path)
		if err != nil {
			return false, err
		}
		if err := os.WriteFile(path, adapt(source, symbols), 0o644); err != nil {
			return false, err
		}
	}
	var main strings.Builder
	fmt.Fprintf(&main, "//go:build go1.21\n\npackage main\n\nimport fission_host %q\n", hostPackage)
	main.WriteString("import fission_os \"os\"\n" + printers + "\n")
	main.WriteString("func main() {\n\tfission_host.Main(fission_host.Symbols{\n")
	for _, name := range slices.Sorted(maps.Keys(symbols)) {
		fmt.Fprintf(&main, "\t\t%q: %s,\n", name, symbols[name])
	}
	main.WriteString("\t})\n}\n")
	return symbols["main"] != "", os.WriteFile(filepath.Join(dir, mainFile), []byte(main.String()), 0o644)
}

// adapt notes an expression for each symbol that a file exports, and for its main function, which
// it renames. Every line and column stays where it was.
func adapt(source []byte, symbols map[string]string) []byte {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, 0)
	if err != nil {
		return source // The compiler reports it better.
	}
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			name := declaration.Name
			switch {
			case declaration.Recv != nil || declaration.Type.TypeParams != nil:
			case name.Name == "main":
				copy(source[positions.Position(name.Pos()).Offset:], renamedMain)
				symbols["main"] = renamedMain
			case name.IsExported():
				symbols[name.Name] = name.Name
			}
		case *ast.GenDecl:
			collectVariables(declaration, symbols)
		}
	}
	return redirectPrints(source, file, positions)
}

func collectVariables(declaration *ast.GenDecl, symbols map[string]string) {
	if declaration.Tok != token.VAR {
		return
	}
	for _, spec := range declaration.Specs {
		for _, name := range spec.(*ast.ValueSpec).Names {
			if name.IsExported() {
				symbols[name.Name] = "&" + name.Name
			}
		}
	}
}
