package pack

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"fission.local/fission/internal/textfile"
)

// maxKeyBytes is far more than a key takes. A larger file is searched only if it has a key's name.
const maxKeyBytes = 32 << 10

// Credential is a file that looks as if it holds passwords or keys, and that no .fissionignore allows.
type Credential struct {
	// Path starts from the folder that was given to Select or Project.
	Path string
	// Line allows it, once it is in IgnoreFile.
	Line, IgnoreFile string
	// Named is set if the user gave this very file, and not a folder or a glob.
	Named bool
	// Ignored is set for an env file that git ignores. Other files that it ignores are not listed.
	Ignored bool
}

// Credentials lists those that Select has found among its files, or that Project has left out.
func (f *Files) Credentials() []Credential {
	found := slices.SortedFunc(slices.Values(f.credentials), func(a, b Credential) int {
		return strings.Compare(a.Path, b.Path)
	})
	return slices.CompactFunc(found, func(a, b Credential) bool { return a.Path == b.Path })
}

// recordCredential reports whether a file is one.
func (f *Files) recordCredential(file string, info fs.FileInfo, r rules) bool {
	if r.keepAll || info.IsDir() {
		return false
	}
	relative, _ := filepath.Rel(r.dir, file) // Both are absolute.
	named := slices.Contains(r.named, file)
	if isDependency(relative) || !holdsCredentials(file, info) || bringsBackByName(r.own, file) {
		return false
	}
	found := Credential{relative, "!" + patternFor(relative), filepath.Join(r.dir, ignoreFile), named, false}
	if !filepath.IsLocal(relative) {
		found.Line, found.IgnoreFile = "!"+patternFor(info.Name()), filepath.Join(filepath.Dir(file), ignoreFile)
	}
	f.credentials = append(f.credentials, found)
	return true
}

// recordIgnored notes an env file that is left out only for git's sake, since the app may count on its values.
func (f *Files) recordIgnored(file string, entry fs.DirEntry, r rules) {
	if r.project == nil || entry.IsDir() || !isEnvFile(strings.ToLower(entry.Name())) || ignoredBy(r.own, file, false) {
		return
	}
	info, err := entry.Info()
	if included, _ := r.place(file); included && err == nil && !isEditorFile(entry.Name()) &&
		f.recordCredential(file, info, r) {
		f.credentials[len(f.credentials)-1].Ignored = true
	}
}

// isDependency spares installed packages, which come with sample keys for their tests.
func isDependency(name string) bool {
	return isWithin(name, "node_modules", "site-packages", ".site-packages")
}

var (
	// A token that comes from a variable is not in the file.
	registryToken = lazyPattern(`(?i)(_auth|authToken|_password|AuthIdent) *[=:] *["']?[^\s"'$]`)
	// This is a key as a whole file, or in a cloud's JSON. Code that mentions or embeds one is still code.
	privateKey = lazyPattern(`(?s)\A\s*(PuTTY-User-Key-File-|(-----BEGIN .*)?-----BEGIN [A-Z0-9 ]*PRIVATE KEY|` +
		`\{.*"private_key"\s*:\s*"-----BEGIN )`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func holdsCredentials(file string, info fs.FileInfo) bool {
	name := strings.ToLower(info.Name())
	switch {
	case hasCredentialName(name):
		return true
	case !info.Mode().IsRegular():
		return false
	case matchesAny(name, "*.pem", "*.key"):
		return bytes.Contains(textOf(file), []byte("PRIVATE KEY"))
	case matchesAny(name, ".npmrc", ".yarnrc.yml"):
		return registryToken().Match(textOf(file))
	}
	return !isSample(name) && info.Size() <= maxKeyBytes && privateKey().Match(textOf(file))
}

func isSample(name string) bool {
	return matchesAny(name, "*.example", "*.sample", "*.template", "*.dist")
}

func isEnvFile(name string) bool {
	return !isSample(name) && matchesAny(name, ".env", ".env.*", ".env-*", ".env_*", "*.env", ".dev.vars", ".dev.vars.*")
}

func hasCredentialName(name string) bool {
	return isEnvFile(name) || !isSample(name) && matchesAny(name, ".envrc",
		".netrc", ".pypirc", ".pgpass", ".git-credentials", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.p12",
		"*.pfx", "*.jks", "kubeconfig", "credentials", "credentials.json", "service*account*.json",
		"client_secret*.json", "*.tfstate", "*.tfstate.backup")
}

func textOf(file string) []byte {
	text, _ := textfile.Read(file) // Packing reports a file that cannot be read.
	return text
}
