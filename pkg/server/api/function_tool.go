package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Tool offers a function to clients of the Model Context Protocol, at the router's /mcp.
// +kubebuilder:object:generate=true
type Tool struct {
	// Description tells a model what the tool does.
	Description string `json:"description"`
	// InputSchema is the JSON Schema of the arguments. Without one, they are any object.
	// +kubebuilder:pruning:PreserveUnknownFields
	InputSchema *runtime.RawExtension `json:"inputSchema,omitempty"`
	// ToolName defaults to NAMESPACE-NAME.
	ToolName string `json:"toolName,omitempty"`
	// Public lets anybody call the tool, unless the function is protected.
	Public bool `json:"public,omitempty"`
}

const maxToolName = 64

// ToolName is the name under which the function is an MCP tool, or "" if it is none.
func (f *Function) ToolName() string {
	if f.Spec.Tool == nil {
		return ""
	}
	return cmp.Or(f.Spec.Tool.ToolName, f.Namespace+"-"+f.Name)
}

// Schema is the schema that clients are given, which always states that the arguments are an object.
func (t *Tool) Schema() json.RawMessage {
	schema, _ := t.decodeSchema()
	schema["type"] = "object"
	encoded, _ := json.Marshal(schema) // It was decoded from JSON.
	return encoded
}

// decodeSchema never returns a nil map.
func (t *Tool) decodeSchema() (schema map[string]any, valid bool) {
	if t.InputSchema == nil {
		return map[string]any{}, true
	}
	decoder := json.NewDecoder(bytes.NewReader(t.InputSchema.Raw))
	decoder.UseNumber()
	if !json.Valid(t.InputSchema.Raw) || decoder.Decode(&schema) != nil || schema == nil {
		return map[string]any{}, false
	}
	return schema, true
}

// setDefaults sorts the schema's keys as Kubernetes does, so that equal schemas have equal bytes.
func (t *Tool) setDefaults() {
	if t == nil || t.InputSchema == nil {
		return
	}
	if schema, valid := t.decodeSchema(); valid {
		t.InputSchema.Raw, _ = json.Marshal(schema)
	}
}

func (t *Tool) validate(path *field.Path) field.ErrorList {
	if t == nil {
		return nil
	}
	schema, valid := t.decodeSchema()
	forbidden := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	}
	return slices.Concat(
		check(strings.TrimSpace(t.Description) != "", path.Child("description"), t.Description,
			"a tool needs a description, by which a model chooses it (--tool-description)"),
		check(valid && (schema["type"] == nil || schema["type"] == "object"), path.Child("inputSchema"),
			field.OmitValueType{}, `must be the JSON Schema of an object, as in {"type": "object"}`),
		check(len(t.ToolName) <= maxToolName && !strings.ContainsFunc(t.ToolName, forbidden), path.Child("toolName"),
			t.ToolName, `use at most 64 letters, digits, "_" and "-"`))
}

func (f *Function) validateDefaultToolName(path *field.Path) field.ErrorList {
	return check(len(f.ToolName()) <= maxToolName || f.Spec.Tool.ToolName != "", path, f.ToolName(),
		"this default is longer than 64 characters; choose a name (--tool-name)")
}
