// Package suggest finds what a misspelt name was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that is closest to name, if one is close enough to be
// a slip of the keyboard. Of equally close ones, the first wins.
func Nearest(name string, candidates []string) (nearest string, found bool) {
	best := max(2, len(name)/3) + 1
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < best && distance < len(candidate) {
			nearest, best, found = candidate, distance, true
		}
	}
	return nearest, found
}
