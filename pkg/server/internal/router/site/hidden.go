package site

import (
	"path"
	"slices"
	"strings"
)

// isServed reports whether callers may have a file. A folder that was made to be published keeps more than a
// project's own, in which anything may lie beside the pages.
func isServed(name string, project bool) bool {
	segments := strings.Split(strings.TrimPrefix(strings.ToLower(name), ".well-known/"), "/")
	if slices.ContainsFunc(segments, func(segment string) bool { return strings.HasPrefix(segment, ".") }) {
		return false
	}
	base := segments[len(segments)-1]
	// The last few configure other hosts, or are the code that those would run.
	if matches(base, "*.env *.key *.php id_rsa id_ecdsa id_ed25519") ||
		matches(segments[0], "_worker.js _headers _redirects _routes.json") {
		return false
	}
	return !project || !isSource(segments)
}

func isSource(segments []string) bool {
	const (
		anywhere = "*.py *.pyc *.rb *.go *.rs *.java *.sh *.tsx *.jsx *.vue *.svelte *.sql *.sqlite *.sqlite3 *.db " +
			"*.log *.bak *.tf *.tfvars *.toml *.lock *.ini *.conf package.json package-lock.json pnpm-*.yaml " +
			"tsconfig*.json *.config.?js *.config.js *.config.ts wrangler.json* dockerfile* procfile makefile"
		atTop = "specs *.yml *.yaml requirements*.txt go.mod go.sum gemfile composer.json staticfile caddyfile"
	)
	base := segments[len(segments)-1]
	// A video's pieces have this extension too, and a number before it.
	isTypeScript := matches(base, "*[^0-9].ts *.mts *.cts")
	isDocument := matches(segments[0], "openapi.* swagger.*") || segments[0] == "specs" && !matches(base, "*.yaml *.yml")
	return isTypeScript || matches(base, anywhere) || matches(segments[0], atTop) && !isDocument ||
		slices.Contains(segments, "node_modules")
}

func matches(name, globs string) bool {
	for glob := range strings.FieldsSeq(globs) {
		if matched, _ := path.Match(glob, name); matched {
			return true
		}
	}
	return false
}
