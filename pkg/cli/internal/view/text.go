package view

import (
	"strconv"
	"strings"

	"fission.local/fission/pkg/cli/internal/term"
)

// Field prints one labelled part of a description, unless it is empty.
func Field(streams *term.Streams, label, text string) {
	if text != "" {
		streams.Linef("%-12s %s", term.Bold(label+":"), Indented(text))
	}
}

// Indented lines up a field's further lines under its first.
func Indented(text string) string {
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+strings.Repeat(" ", 13))
}

// Shortened cuts an error short on a terminal, where a stack trace would make a table unreadable.
func Shortened(streams *term.Streams, text string) string {
	const longest = 80
	if runes := []rune(text); streams.OutTerminal && len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return text
}

// Plural is "1 call" or "2 calls".
func Plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}
