package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"fission.local/fission/pkg/server/internal/web"
)

// maxBytes bounds a client's request, and a function's answer.
const maxBytes = 4 << 20

var errTooLarge = errors.New("the function's answer is larger than a tool's limit of 4 MiB")

func (t Tool) call(caller *http.Request, arguments json.RawMessage) *sdk.CallToolResult {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	if err := t.check(arguments); err != nil {
		return failure(fmt.Errorf("the arguments do not fit the tool's schema: %w", err))
	}
	response, body, err := t.post(caller, arguments)
	mediaType := response.Header.Get("Content-Type")
	switch {
	case err != nil:
		return failure(err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return failure(fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body)))
	case utf8.Valid(body):
		return result(&sdk.TextContent{Text: string(body)})
	case strings.HasPrefix(mediaType, "image/"):
		return result(&sdk.ImageContent{MIMEType: mediaType, Data: body})
	case strings.HasPrefix(mediaType, "audio/"):
		return result(&sdk.AudioContent{MIMEType: mediaType, Data: body})
	}
	return result(&sdk.EmbeddedResource{
		Resource: &sdk.ResourceContents{URI: "fission://tools/" + t.Name, MIMEType: mediaType, Blob: body},
	})
}

func result(content sdk.Content) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{content}}
}

func failure(cause error) *sdk.CallToolResult {
	return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: cause.Error()}}}
}

// check leaves the arguments to the function if the schema is of a draft that the library
// does not know, or refers to other documents.
func (t Tool) check(arguments json.RawMessage) error {
	var given map[string]any
	if json.Unmarshal(arguments, &given) != nil {
		return errors.New("they must be an object")
	}
	var schema jsonschema.Schema
	if json.Unmarshal(t.Schema, &schema) != nil {
		return nil
	}
	_, unknownDraft := (&jsonschema.Schema{Schema: schema.Schema}).Resolve(&jsonschema.ResolveOptions{
		ValidateDefaults: true, // This is what makes Resolve look at the draft.
	})
	if resolved, err := schema.Resolve(nil); err == nil && unknownDraft == nil {
		return resolved.Validate(given)
	}
	return nil
}

// post passes on none of the caller's credentials, since they may be meant for another tool.
func (t Tool) post(caller *http.Request, arguments []byte) (*http.Response, []byte, error) {
	request, _ := http.NewRequestWithContext(caller.Context(), http.MethodPost, "/", bytes.NewReader(arguments))
	request.Host = caller.Host
	request.Header.Set("Content-Type", "application/json")
	for name, values := range caller.Header {
		if name == "User-Agent" || name == "Traceparent" || name == "Tracestate" || strings.HasPrefix(name, "X-Forwarded-") {
			request.Header[name] = values
		}
	}
	answer := &boundedAnswer{}
	function := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer.ResponseWriter, r.RemoteAddr = w, caller.RemoteAddr
		t.Function.ServeHTTP(answer, r)
	})
	response, _ := web.Direct{Handler: function, BodyBytes: maxBytes}.RoundTrip(request) // Only a bad URL fails.
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if answer.written > maxBytes {
		err = errTooLarge
	} else if err != nil {
		err = errors.New("the function broke off its answer")
	}
	return response, body, err
}

// boundedAnswer ends an answer that is too large, which may be a stream without an end.
type boundedAnswer struct {
	http.ResponseWriter
	written int
}

func (a *boundedAnswer) Write(data []byte) (int, error) {
	if a.written += len(data); a.written > maxBytes {
		return 0, errTooLarge
	}
	return a.ResponseWriter.Write(data)
}
