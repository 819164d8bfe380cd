package confine

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// Advice follows output that shows a refused access.
const Advice = "functions and builds reach only their own files and the system's; " +
	"`fission up --allow-path DIR` grants a further folder"

// refusals are how the languages, the shell and SQLite word a refused access. Landlock itself tells only root.
var refusals = []string{
	"EACCES", "EROFS", "[Errno 13]", ": permission denied", ": Permission denied", "(Permission denied)",
	"(os error 13)", "AccessDeniedException", "ead-only file system", "readonly database", "unable to open database file",
}

// ShowsRefusal reports whether a program's output tells of a file that it was not allowed to use.
func ShowsRefusal(text string) bool {
	return slices.ContainsFunc(refusals, func(words string) bool { return strings.Contains(text, words) }) &&
		!strings.Contains(text, "permission denied for ") // That is PostgreSQL, about a table.
}

// PathOutside returns a path that the line of a refusal names and that is not in the folder, or else "".
func PathOutside(text, folder string) string {
	// A shell begins with its own path.
	paths := regexp.MustCompile(`(?m)^/\S*sh: |(?:^|[\s'"(‘])((/[^/\s'":)’]+)[^\s'":)’]*)`)
	for line := range strings.Lines(text) {
		if !ShowsRefusal(line) {
			continue
		}
		for _, match := range paths.FindAllStringSubmatch(line, -1) {
			// A URL's path begins with no folder of this machine.
			if _, err := os.Stat(match[2]); err == nil && !within(match[1], folder) {
				return match[1]
			}
		}
	}
	return ""
}
