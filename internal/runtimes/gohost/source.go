// Package gohost serves a Go handler as an instance of a function. The Go builder copies
// it into each function's module, so it imports only the standard library, and its files
// state their own language version, whatever that module's is.
package gohost

import "embed"

// Source holds the files that a function is compiled with.
//
//go:embed serve.go guard.go symbols.go output.go debug.go
var Source embed.FS

// BuildID marks an executable as one that holds this package.
const BuildID = "fission-function-v1"
