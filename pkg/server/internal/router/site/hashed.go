package site

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// A file that is taken for hashed by mistake stays stale in browsers for a year, while the opposite mistake only
// costs a revalidation. So each rule leaves out what a person might have typed.
var hashPatterns = sync.OnceValue(func() (p struct{ folder, hex, short, words *regexp.Regexp }) {
	p.folder = regexp.MustCompile(`^(?:_next/static|_astro|_app/immutable|_nuxt|_expo/static)/`)
	p.hex = regexp.MustCompile(`[-._]([0-9a-f]{8,64})(?:\.chunk|\.min)?$`)
	p.short = regexp.MustCompile(`.-([\w-]{8})$`) // Vite's, Rollup's and esbuild's.
	p.words = regexp.MustCompile(`^(?:[-_]?(?:[A-Z][a-z]{3,}|[a-z]+))+[-_]?\d*$`)
	return p
})

// isHashed reports whether a build has put a digest of a file's content in its name.
func isHashed(name string, project bool) bool {
	extension, p := path.Ext(name), hashPatterns()
	stem := strings.TrimSuffix(path.Base(name), extension)
	if matches(strings.ToLower(extension), ".html .htm .json .txt .xml .webmanifest .pdf .zip") {
		return false
	}
	if p.folder.MatchString(name) {
		return true
	}
	if found := p.hex.FindStringSubmatch(stem); found != nil && changes(found[1]) > 0 {
		return !project || changes(found[1]) > 2
	}
	found := p.short.FindStringSubmatch(stem)
	if found == nil || found[1] == strings.ToLower(found[1]) || p.words.MatchString(found[1]) {
		return false
	}
	return changes(found[1]) > 3 || !project && matches(extension, ".js .mjs .css")
}

// changes counts how often a text goes from one of capitals, small letters and digits to another.
func changes(text string) (count int) {
	const classBits = 5 // ASCII has each class in a block of its own.
	text = strings.NewReplacer("-", "", "_", "").Replace(text)
	for i := 1; i < len(text); i++ {
		if text[i]>>classBits != text[i-1]>>classBits {
			count++
		}
	}
	return count
}
