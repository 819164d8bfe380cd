//go:build go1.21

package gohost

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
)

const defaultEntrypoint = "Handler"

// Symbols holds a package's exported functions, and pointers to its exported variables.
type Symbols map[string]any

// Main is the main function of a compiled package. It serves the symbol that the load call names.
func Main(symbols Symbols) {
	fmt.Fprintln(os.Stderr, Serve(symbols.find))
	os.Exit(1)
}

func (s Symbols) find(load Load) (http.Handler, error) {
	name := strings.TrimPrefix(load.Entrypoint, "main.")
	if name == "" {
		name = defaultEntrypoint
	}
	symbol, exists := s[name]
	if !exists {
		return nil, fmt.Errorf("package main exports no %s; %s", name, s.advice())
	}
	if handler := asHandler(reflect.ValueOf(symbol)); handler != nil {
		return handler, nil
	}
	return nil, fmt.Errorf("%s is nil or not a handler (its type is %s); %s", name, strings.TrimPrefix(reflect.TypeOf(symbol).String(), "*"), s.advice())
}

func (s Symbols) advice() string {
	var handlers []string
	for name, symbol := range s {
		if asHandler(reflect.ValueOf(symbol)) != nil {
			handlers = append(handlers, name)
		}
	}
	if len(handlers) == 0 {
		return "write one as func Handler(w http.ResponseWriter, r *http.Request)"
	}
	slices.Sort(handlers)
	return "choose one of its handlers with --entrypoint: " + strings.Join(handlers, ", ")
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
