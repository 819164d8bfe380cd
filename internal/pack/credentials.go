package pack

import (
	"bytes"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Credentials lists the files that look as if they hold passwords or keys, by their names in the archive.
// Installed dependencies are not searched, since they come with samples for their tests.
func (f *Files) Credentials() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		file := f.entries[name]
		if file.mode.IsRegular() && !strings.Contains("/"+name, "/node_modules/") && holdsCredentials(file.path) {
			names = append(names, name)
		}
	}
	return names
}

func holdsCredentials(file string) bool {
	name := strings.ToLower(path.Base(file))
	content := func() []byte {
		text, _ := os.ReadFile(file) // Packing reports a file that cannot be read.
		return text
	}
	switch {
	case matchesAny(name, "*.example", "*.sample", "*.template", "*.dist"):
		return false
	case matchesAny(name, "*.pem", "*.key"):
		return bytes.Contains(content(), []byte("PRIVATE KEY"))
	case matchesAny(name, ".npmrc", ".yarnrc.yml"):
		// A token that comes from a variable is not in the file.
		return regexp.MustCompile(`(?i)(_auth|authToken|_password|AuthIdent) *[=:] *["']?[^\s"'$]`).Match(content())
	}
	return matchesAny(name, ".env", ".env.*", "*.env", ".envrc", ".dev.vars", ".netrc", ".pypirc", ".pgpass",
		".git-credentials", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx", "*.jks", "kubeconfig",
		"credentials", "credentials.json", "service*account*.json", "client_secret*.json", "*.tfstate")
}
