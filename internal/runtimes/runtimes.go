// Package runtimes holds the source of the built-in runtimes for interpreted languages.
package runtimes

import "embed"

// Source has a folder for each language.
//
//go:embed node/*.js python/*.py python/fission_runtime/*.py
var Source embed.FS
