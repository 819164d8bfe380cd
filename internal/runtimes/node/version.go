package node

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// checkVersion compares Node's version, as in "v22.1.0", with what the project asks for. Only a Node that is older
// than "engines" allows is an error, since a newer one nearly always works and version files are a preference.
func (p *project) checkVersion(have string) (warning string, err error) {
	for _, m := range []*manifest{p.app, p.root} {
		for _, wanted := range [][2]string{
			{m.Engines.Node, `"engines" in package.json`},
			{readText(m.dir, ".nvmrc"), ".nvmrc"},
			{readText(m.dir, ".node-version"), ".node-version"},
		} {
			versions, _, _ := strings.Cut(strings.TrimSpace(wanted[0]), "\n")
			fit := compareToRange(have, versions)
			if fit == 0 {
				continue
			}
			text := fmt.Sprintf("%s asks for Node %s, and this environment has %s", wanted[1], versions, have)
			if fit < 0 && wanted[0] == m.Engines.Node {
				return "", fmt.Errorf("%s. On an embedded cluster, put that Node on PATH, then run `fission down` and "+
					"`fission up`. On Kubernetes, run `fission env update NAME --image node:VERSION-slim`", text)
			}
			warning = text
		}
	}
	return warning, nil
}

// compareToRange is 0 if a version is in one of npm's ranges, or the range is a name such as "lts/*". It is negative
// if the version is too old for every alternative, and otherwise positive.
func compareToRange(version, ranges string) int {
	comparator := regexp.MustCompile(`(?:^|\s)(>=|<=|[<>=^~]|- )?\s*v?(\d+(?:\.\d+){0,2})`)
	have, result := numbers(strings.TrimPrefix(version, "v")), -1
	for alternative := range strings.SplitSeq(ranges, "||") {
		fit, matches := 0, comparator.FindAllStringSubmatch(alternative, -1)
		for at, match := range matches {
			operator := match[1]
			if at+1 < len(matches) && matches[at+1][1] == "- " {
				operator = ">="
			}
			if order := compareTo(have, operator, numbers(match[2])); order != 0 {
				fit = order
			}
		}
		if fit == 0 {
			return 0
		}
		result = max(result, fit)
	}
	return result
}

// compareTo is 0 if a version meets a bound, whose missing numbers match anything.
func compareTo(have []int, operator string, bound []int) int {
	orderOf := func(length int) int {
		length = min(length, len(bound), len(have))
		return slices.Compare(have[:length], bound[:length])
	}
	order := orderOf(len(bound))
	switch operator {
	case ">=":
		return min(order, 0)
	case ">":
		return max(order, 0) - 1
	case "<=", "- ":
		return max(order, 0)
	case "<":
		return min(order, 0) + 1
	case "^", "~":
		if order >= 0 {
			return orderOf(map[string]int{"^": 1, "~": 2}[operator])
		}
	}
	return order
}

func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part)
		parts = append(parts, number)
	}
	return parts
}
