package http1

import (
	"iter"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Field is one line of a head. Its name is in canonical form.
type Field struct{ Name, Value string }

// Header is http.Header as a list, which costs less to fill and to reuse. Its methods take a name in any case.
type Header []Field

func (f Field) is(name string) bool {
	return len(f.Name) == len(name) && strings.EqualFold(f.Name, name)
}

func (h Header) index(name string) int {
	return slices.IndexFunc(h, func(f Field) bool { return f.is(name) })
}

// Has reports whether there is a field of that name, even an empty one.
func (h Header) Has(name string) bool { return h.index(name) >= 0 }

// Get returns the first value, or "".
func (h Header) Get(name string) string {
	if at := h.index(name); at >= 0 {
		return h[at].Value
	}
	return ""
}

// Each yields the values of a name in their order.
func (h Header) Each(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, f := range h {
			if f.is(name) && !yield(f.Value) {
				return
			}
		}
	}
}

// Values is Each as a new slice.
func (h Header) Values(name string) []string { return slices.Collect(h.Each(name)) }

// HasToken reports whether a header that is a list with commas has an item, in any case.
func (h Header) HasToken(name, token string) bool {
	for value := range h.Each(name) {
		if httpguts.HeaderValuesContainsToken([]string{value}, token) {
			return true
		}
	}
	return false
}

// Keys lists the fields' names.
func (h Header) Keys() (names []string) {
	for _, f := range h {
		names = append(names, f.Name)
	}
	return names
}

// Set replaces all values of a name.
func (h *Header) Set(name, value string) {
	h.Del(name)
	*h = append(*h, Field{http.CanonicalHeaderKey(name), value})
}

// Del removes all values of a name.
func (h *Header) Del(name string) {
	*h = slices.DeleteFunc(*h, func(f Field) bool { return f.is(name) })
}

func (h Header) appendMap(from http.Header) Header {
	for name, values := range from {
		for _, value := range values {
			h = append(h, Field{name, value})
		}
	}
	return h
}

func (h Header) addTo(to http.Header) http.Header {
	for _, f := range h {
		to[f.Name] = append(to[f.Name], f.Value)
	}
	return to
}
