package golang

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// printers declares what redirectPrints refers to. Each name is as long as the package's that it replaces.
const printers = `
var _fm = fission_host.Output{File: &fission_os.Stdout}
var _o = struct{ Stdout, Stderr fission_host.Output }{_fm, fission_host.Output{File: &fission_os.Stderr}}
`

// redirectPrints sends what a file prints through the host, which knows the call that it belongs to. It changes
// only calls whose types it is sure of. Every line and column stays where it was.
func redirectPrints(source []byte, file *ast.File, positions *token.FileSet) []byte {
	imported := func(name string) bool {
		return slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
			return spec.Name == nil && strings.Trim(spec.Path.Value, `"`) == name
		})
	}
	// qualified returns "fmt.Println" for that function of the standard library, and "" for anything else.
	qualified := func(expression ast.Expr) string {
		if selector, ok := expression.(*ast.SelectorExpr); ok {
			// A name that the file declares itself has an object. No other file may declare an import's name.
			if name, ok := selector.X.(*ast.Ident); ok && name.Obj == nil &&
				(imported(name.Name) || name.Name == "slog" && imported("log/slog")) {
				return name.Name + "." + selector.Sel.Name
			}
		}
		return ""
	}
	stillUsed := map[string]bool{}
	replace := func(expression ast.Expr, with string) {
		stillUsed[qualified(expression)] = true
		copy(source[positions.File(file.Pos()).Offset(expression.Pos()):], with)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			return true
		}
		switch qualified(call.Fun) {
		case "fmt.Print", "fmt.Printf", "fmt.Println":
			replace(call.Fun, "_fm")
		case "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln", "io.WriteString", "log.New", "log.SetOutput",
			"slog.NewJSONHandler", "slog.NewTextHandler":
			if len(call.Args) > 0 && slices.Contains([]string{"os.Stdout", "os.Stderr"}, qualified(call.Args[0])) {
				replace(call.Args[0], "_o")
			}
		}
		return true
	})
	for _, name := range []string{"fmt.Print", "fmt.Printf", "fmt.Println", "os.Stdout", "os.Stderr"} {
		if stillUsed[name] { // Or its import would be an error.
			source = append(source, "\nvar _ = "+name+"\n"...)
		}
	}
	return source
}
