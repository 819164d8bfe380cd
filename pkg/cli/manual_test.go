package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func manual(t *testing.T) map[string]string {
	docs, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(docs, "../../README.md", "../../examples/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestEveryCommandInTheManualIsValid(t *testing.T) {
	block, checked := regexp.MustCompile("(?s)```sh\n(.*?)```"), 0
	for path, text := range manual(t) {
		if filepath.Base(path) == "commands.md" {
			continue // Its examples are the help's.
		}
		for _, script := range block.FindAllStringSubmatch(text, -1) {
			checked += len(checkCommandLines(t, script[1]))
		}
	}
	if checked < 50 {
		t.Errorf("only %d commands were found", checked)
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	codeBlock := regexp.MustCompile("(?s)```.*?```")
	link := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for path, text := range manual(t) {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target := filepath.Join(filepath.Dir(path), match[1])
			if match[1] == "" {
				target = path
			}
			content, _ := os.ReadFile(target)
			isAnchor := func(title []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2]
			}
			if _, err := os.Stat(target); err != nil ||
				match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(content), -1), isAnchor) {
				t.Errorf("%s: %s leads nowhere", path, match[0])
			}
		}
	}
}
