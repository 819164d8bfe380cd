package languages

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"fission.local/fission/internal/runtimes/frameworks"
)

// tool is a language's main program, of which a machine may have several versions.
type tool struct {
	// name is the language's, as asdf and mise know it.
	name, title          string
	program, versionFlag string
	// places are globs of the program, in which ~ is the home folder.
	places []string
	// asks are the language's own ways to name a version. Each pattern's group is that.
	asks []frameworks.Sign
	// parts is how many of a version's numbers tell releases apart.
	parts int
}

const number = `(\d+(?:\.\d+)*)`

// asked returns the release that a project asks for and the file that says so, or "".
func (t tool) asked(dir string) (release, file string) {
	for _, sign := range append([]frameworks.Sign{
		{Files: "." + t.name + "-version", Pattern: `^(?:[a-z]+\d*-)*` + number},
		{Files: ".tool-versions", Pattern: `^` + t.name + `\s+(?:[a-z]+-)*` + number},
		{Files: "mise.toml .mise.toml", Pattern: `^` + t.name + `\s*=\s*["'](?:[a-z]+-)*` + number},
	}, t.asks...) {
		if match, ok := sign.In(dir); ok {
			return t.releaseOf(match.Group), match.File
		}
	}
	return "", ""
}

func (t tool) releaseOf(version string) string {
	parts := strings.Split(version, ".")
	if t.parts == 1 && len(parts) > 1 && parts[0] == "1" { // Java 8 calls itself 1.8.
		parts = parts[1:]
	}
	return strings.Join(parts[:min(len(parts), t.parts)], ".")
}

type installed struct{ program, release string }

// find returns the program of the release that a project asks for, or else of the nearest later one, or else of the
// latest. Lack says that it is not the one asked for, or that there is none.
func (t tool) find(dir string) (program, lack string) {
	wanted, file := t.asked(dir)
	all, usual := t.installed()
	if len(all) == 0 {
		return "", t.program + " is not installed; install it, then run `fission down` and `fission up`"
	}
	if wanted == "" || isRelease(usual, wanted) {
		wanted = cmp.Or(usual, all[len(all)-1].release)
	}
	at := slices.IndexFunc(all, func(one installed) bool { return compareReleases(one.release, wanted) >= 0 })
	chosen := all[(at+len(all))%len(all)]
	if !isRelease(chosen.release, wanted) {
		lack = fmt.Sprintf("%s asks for %s %s, which is not installed, so %s is used", file, t.title, wanted, chosen.release)
	}
	return chosen.program, lack
}

func isRelease(release, wanted string) bool { return strings.HasPrefix(release+".", wanted+".") }

// installed lists the programs by release, and names the release of the one on PATH. Of one release, that comes last,
// since it may be a version manager's shim, which does not work with a function's variables.
func (t tool) installed() (all []installed, usual string) {
	home, _ := os.UserHomeDir()
	managed := "~/.local/share/mise/installs/" + t.name + "/*/bin/" + t.program
	for _, place := range append([]string{managed, "~/.asdf/installs/" + t.name + "/*/bin/" + t.program}, t.places...) {
		programs, _ := filepath.Glob(strings.Replace(place, "~", home, 1))
		for _, program := range programs {
			all = append(all, installed{program, t.ask(program)})
		}
	}
	if program, err := exec.LookPath(t.program); err == nil {
		usual = t.ask(program)
		all = append(all, installed{program, usual})
	}
	all = slices.DeleteFunc(all, func(one installed) bool { return one.release == "" })
	slices.SortStableFunc(all, func(a, b installed) int { return compareReleases(a.release, b.release) })
	return all, usual
}

// versions holds what each program has said, so that a cold start need not ask again.
var versions sync.Map

// ask returns a program's release, or "" if it does not run.
func (t tool) ask(program string) string {
	info, err := os.Stat(program)
	if err != nil {
		return ""
	}
	target, _ := filepath.EvalSymlinks(program)
	key := fmt.Sprint(target, filepath.Base(program), info.ModTime())
	if known, ok := versions.Load(key); ok {
		return known.(string)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, t.versionFlag)
	command.Dir = "/" // In a project, a version manager would obey the project.
	output, err := command.CombinedOutput()
	match := regexp.MustCompile(`(?m)^(?:\w+ |\w+ version ")` + number).FindSubmatch(output)
	if err != nil || match == nil {
		return ""
	}
	release := t.releaseOf(string(match[1]))
	versions.Store(key, release)
	return release
}

func compareReleases(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		first, _ := strconv.Atoi(a)
		second, _ := strconv.Atoi(b)
		return cmp.Compare(first, second)
	})
}
