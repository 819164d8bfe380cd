// Package mcp serves functions as tools of the Model Context Protocol, over Streamable HTTP.
// It keeps no sessions, so any router can answer any request.
package mcp

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/server/internal/table"
)

// Tool is a function that one caller may use.
type Tool struct {
	*table.Tool
	// Function answers a POST of the arguments.
	Function http.Handler
}

const instructions = "A tool that needs a credential is offered only to the requests that carry it."

// Serve answers one request of a client with the tools that it may use.
func Serve(w http.ResponseWriter, r *http.Request, tools []Tool) {
	server := sdk.NewServer(&sdk.Implementation{Name: "fission", Version: version.Info().Version}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ sdk.Request, answer *sdk.Cacheable) { answer.CacheScope = "private" },
	})
	for _, tool := range tools {
		add(server, tool, r)
	}
	options := &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxBytes}
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options).ServeHTTP(w, r)
}

func add(server *sdk.Server, tool Tool, caller *http.Request) {
	handler := sdk.ToolHandler(func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return tool.call(caller, request.Params.Arguments), nil
	})
	described := sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema}
	// The SDK panics at a schema with a bad x-mcp-header, which must not take the other tools with it.
	defer func() {
		if cause := recover(); cause != nil {
			slog.Warn("a tool is offered without its schema", "tool", tool.Name, "cause", cause)
			described.InputSchema = json.RawMessage(`{"type":"object"}`)
			server.AddTool(&described, handler)
		}
	}()
	server.AddTool(&described, handler)
}
