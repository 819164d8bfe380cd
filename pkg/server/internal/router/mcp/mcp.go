// Package mcp serves functions as tools of the Model Context Protocol, over Streamable HTTP.
// It keeps no sessions, so any router can answer any request.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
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
	// The SDK's guard against DNS rebinding refuses proxies, and misses pods. The router checks the origin instead.
	options := &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxBytes, DisableLocalhostProtection: true,
	}
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options).ServeHTTP(w, r)
}

// Called names the tool that a request calls, if it calls one. The body can be read again afterwards.
func Called(r *http.Request) string {
	// Serve meets the same error, or the same excess, and answers it.
	start, _ := io.ReadAll(io.LimitReader(r.Body, maxBytes))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	var message struct {
		Method string
		Params struct{ Name string }
	}
	if json.Unmarshal(start, &message) != nil || message.Method != "tools/call" {
		return ""
	}
	return message.Params.Name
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
