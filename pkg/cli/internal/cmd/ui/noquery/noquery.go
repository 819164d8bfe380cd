// Package noquery keeps bubbletea from asking the terminal for its background colour. It
// does that in an init function, so every command would wait for the answer and swallow
// what the user had typed ahead.
//
// Packages whose imports are ready are initialised in the order of their paths. This one needs
// only lipgloss, and its path sorts before bubbletea's.
package noquery

import "github.com/charmbracelet/lipgloss"

// The value is never used: the terminal's own sixteen colours suit any background.
func init() { lipgloss.SetHasDarkBackground(true) }
