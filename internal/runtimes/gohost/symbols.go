//go:build go1.21

package gohost

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
)

// DefaultEntrypoint is the handler of a function that names none.
const DefaultEntrypoint = "Handler"

// Symbols holds a package's exported functions, pointers to its exported variables, and its own main.
type Symbols map[string]any

// Main is the main function of a compiled package. Started as a command, it runs the package's own.
// Otherwise it serves the symbol that the load call names.
func Main(symbols Symbols) {
	if port := os.Getenv(DebugVariable); port != "" {
		attachDelve(port)
	}
	if main, ok := symbols["main"].(func()); ok && os.Getenv(AppVariable) != "" {
		main()
		return
	}
	if log.Writer() == io.Writer(os.Stderr) { // The default logger of slog writes there too.
		log.SetOutput(Output{&os.Stderr})
	}
	fmt.Fprintln(os.Stderr, Serve(symbols.find))
	os.Exit(1)
}

func (s Symbols) find(load Load) (http.Handler, error) {
	name := strings.TrimPrefix(load.Entrypoint, "main.")
	if name == "" {
		name = DefaultEntrypoint
	}
	symbol, exists := s[name]
	if !exists {
		return nil, fmt.Errorf("package main exports no %s; %s", name, s.advice())
	}
	if handler := asHandler(reflect.ValueOf(symbol)); handler != nil {
		return noteRequests(handler), nil
	}
	return nil, fmt.Errorf("%s is nil or not a handler (its type is %s); %s",
		name, strings.TrimPrefix(reflect.TypeOf(symbol).String(), "*"), s.advice())
}

func (s Symbols) advice() string {
	var handlers []string
	for name, symbol := range s {
		if asHandler(reflect.ValueOf(symbol)) != nil {
			handlers = append(handlers, name)
		}
	}
	slices.Sort(handlers)
	advice := "choose one of its handlers with --entrypoint: " + strings.Join(handlers, ", ")
	if len(handlers) == 0 {
		advice = "write one as func Handler(w http.ResponseWriter, r *http.Request)"
	}
	if s["main"] != nil {
		advice += "; or run its main function with --kind app"
	}
	return advice
}

func asHandler(value reflect.Value) http.Handler {
	kind := value.Kind()
	indirect := kind == reflect.Pointer || kind == reflect.Interface
	if (indirect || kind == reflect.Func) && value.IsNil() {
		return nil
	}
	switch symbol := value.Interface().(type) {
	case *http.HandlerFunc: // It is a handler even if what it points to is nil.
	case http.Handler:
		return symbol
	case func(http.ResponseWriter, *http.Request):
		return http.HandlerFunc(symbol)
	case func(context.Context, http.ResponseWriter, *http.Request):
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { symbol(r.Context(), w, r) })
	}
	if indirect {
		return asHandler(value.Elem())
	}
	return nil
}
