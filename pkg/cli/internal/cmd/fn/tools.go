package fn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type toolFlags struct {
	on         bool
	given      api.Tool
	schemaFile string
}

func (t *toolFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&t.on, "expose-as-mcp", false, "Offer it as an MCP tool, at the router's /mcp")
	flags.StringVar(&t.given.Description, "tool-description", "", "What the tool does, by which a model chooses it")
	flags.StringVar(&t.schemaFile, "tool-input-schema", "",
		"A `file` with the JSON Schema of the tool's arguments (default: any object)")
	flags.StringVar(&t.given.ToolName, "tool-name", "", "The tool's name (default NAMESPACE-NAME)")
	flags.BoolVar(&t.given.Public, "public", false,
		"Let anybody call it: as a tool, and although a route that is now deleted protected it")
}

// readSchema reads the file only once, as it may be a pipe.
func (t *toolFlags) readSchema() error {
	if t.schemaFile == "" || t.given.InputSchema != nil {
		return nil
	}
	text, err := textfile.ReadUTF8(t.schemaFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, new(any)); err != nil {
		return fmt.Errorf("%s is not JSON: %w", t.schemaFile, err)
	}
	t.given.InputSchema = &runtime.RawExtension{Raw: text}
	return nil
}

// apply offers a function as a tool only if --expose-as-mcp says so, since that lets others call it.
func (t *toolFlags) apply(flags *pflag.FlagSet, spec *api.FunctionSpec) error {
	if t.on {
		spec.Tool = cmp.Or(spec.Tool, &api.Tool{})
	} else if flags.Changed("expose-as-mcp") || spec.Tool == nil {
		spec.Tool = nil
		return cmdutil.Refuse(flags, "the function is a tool only with --expose-as-mcp",
			"tool-description", "tool-input-schema", "tool-name")
	}
	if err := t.readSchema(); err != nil {
		return fmt.Errorf("--tool-input-schema: %w", err)
	}
	cmdutil.Set(flags, "tool-description", &spec.Tool.Description, t.given.Description)
	cmdutil.Set(flags, "tool-input-schema", &spec.Tool.InputSchema, t.given.InputSchema.DeepCopy())
	cmdutil.Set(flags, "tool-name", &spec.Tool.ToolName, t.given.ToolName)
	cmdutil.Set(flags, "public", &spec.Tool.Public, t.given.Public)
	return nil
}

// open applies --public to a function that a route has protected.
func (t *toolFlags) open(fn *api.Function) {
	if t.given.Public && fn.Protected() {
		fn.Annotations[api.ProtectedAnnotation] = "false"
	}
}

// warn tells of a new tool that nobody can call yet.
func (t *toolFlags) warn(streams *term.Streams, fn *api.Function) {
	if t.on && fn.Spec.Tool != nil && !fn.Spec.Tool.Public && !fn.Protected() {
		streams.Notef("Unless the router has a login, the tool refuses calls until you say who may make them: "+
			"give the function a route with --api-keys or --oidc-issuer, or run: fission fn update %s --public", fn.Name)
	}
}

func toolAccess(fn *api.Function) string {
	switch {
	case fn.Protected():
		return "protected"
	case fn.Spec.Tool.Public:
		return "public"
	}
	return "closed"
}

func tools(f *cmdutil.Factory) *cobra.Command {
	type function = *api.Function
	resource := cmdutil.Resource[function]{Columns: []view.Column[function]{
		{Header: "TOOL", Value: function.ToolName},
		{Header: "FUNCTION", Value: function.GetName},
		view.NamespaceColumn[function](),
		{Header: "STATUS", Value: func(fn function) string { return view.State(fn) }},
		{Header: "DESCRIPTION", Value: func(fn function) string { return view.FirstLine(fn.Spec.Tool.Description) }},
		{Header: "ACCESS", Value: toolAccess},
	}}
	cmd := resource.List(f, func(_ context.Context, functions []function) ([]function, error) {
		return slices.DeleteFunc(functions, func(fn function) bool { return fn.Spec.Tool == nil }), nil
	})
	cmd.Use, cmd.Aliases, cmd.Short = "tools", nil, "List the functions that are MCP tools"
	cmd.Example = "fission fn tools\nfission fn tools -A -o json"
	return cmd
}
