package node

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

// shape is what a file's text says that it is. Of several files, the one with the highest is the entry.
type shape int

const (
	unknown shape = iota
	exportsHandler
	exportsApp
	listens
)

// source is a script without its comments, types and spare spaces, so that simple patterns can read it.
type source string

func readSource(dir, name string) source {
	loader := map[string]esbuild.Loader{".tsx": esbuild.LoaderTSX}[strings.ToLower(filepath.Ext(name))]
	if loader == esbuild.LoaderNone && isTypeScript(name) {
		loader = esbuild.LoaderTS
	}
	text := readText(dir, name)
	result := esbuild.Transform(text, esbuild.TransformOptions{
		Loader: loader, MinifyWhitespace: true, LegalComments: esbuild.LegalCommentsNone,
	})
	if len(result.Errors) > 0 { // The build or the load reports it, with its line.
		return source(regexp.MustCompile(`\s*([=,(){};])\s*`).ReplaceAllString(text, "$1"))
	}
	return source(result.Code)
}

func (s source) find(pattern string) []string {
	return regexp.MustCompile(pattern).FindStringSubmatch(string(s))
}

func (s source) has(pattern string) bool { return s.find(pattern) != nil }

// export returns the text that starts with an export's value. The name "default" stands for module.exports too.
func (s source) export(name string) (value source, ok bool) {
	patterns := []string{
		`\bexports\.` + name + `=(.*)`, `\bexport (?:const|let|var) ` + name + `=(.*)`,
		`\bexport ((?:async )?function ` + name + `\(.*)`,
		`\bexport\{(?:[^}]*,)?([\w$]+) as ` + name + `[,}]`, `\bmodule\.exports=\{(?:[^}]*,)?` + name + `:(.*)`,
		`\b(?:export|module\.exports=)\{(?:[^}]*,)?(` + name + `)[,}]`,
	}
	if name == "default" {
		patterns = append(patterns, `\bexport default ?(.*)`, `\bmodule\.exports=(.*)`)
	}
	for _, pattern := range patterns {
		if match := s.find("(?s)" + pattern); match != nil {
			return s.resolve(source(match[1])), true
		}
	}
	return "", false
}

// resolve replaces a variable's name with the text that starts with its value.
func (s source) resolve(value source) source {
	if name := value.find(`^([\w$]+)(?:[;,}\n]|$)`); name != nil {
		quoted := regexp.QuoteMeta(name[1])
		if match := s.find(`(?s)(?:const|let|var) ` + quoted + `=(.*)|(function ` + quoted + `\(.*)`); match != nil {
			return source(match[1] + match[2])
		}
	}
	return value
}

// parameters returns those of the function that a text starts with. It has at least one, which may be "".
func (s source) parameters() (names []string, isFunction bool) {
	match := s.find(`^(?:async ?)?(?:function[ *]*[\w$]*\(([^)]*)\)|\(([^)]*)\)=>|([\w$]+)=>)`)
	if match == nil {
		return []string{""}, false
	}
	return strings.Split(strings.ReplaceAll(match[1]+match[2]+match[3], "_", ""), ","), true
}

// classify guesses how a file starts. It leaves the kind empty where the runtime can tell, or where it has no idea.
func classify(dir, name string) (descriptor.Start, shape) {
	s, start := readSource(dir, name), descriptor.Start{Entrypoint: name}
	value, hasDefault := s.export("default")
	names, isFunction := value.parameters()
	switch {
	case isFunction:
		start.Kind = s.kindOf(names)
		return start, exportsHandler
	case s.has(`\.listen\(|\bserve\(`):
		start.Kind = api.App
		return start, listens
	}
	for _, export := range []string{"handler", "lambdaHandler"} {
		if value, ok := s.export(export); ok {
			names, isFunction := value.parameters()
			start.Entrypoint = strings.TrimSuffix(name, filepath.Ext(name)) + "." + export
			start.Kind = s.kindOf(names)
			// A handler that an adapter makes, or that ignores its event, shows no parameters.
			if !isFunction || names[0] == "" && !s.has(`\bstatus:`) {
				start.Kind = s.lambdaKind()
			}
			return start, exportsHandler
		}
	}
	if !hasDefault {
		if value, hasDefault = s.export("app"); !hasDefault {
			value, hasDefault = s.export("server")
		}
	}
	const app = `^(?:new |await )?(?:[\w$]+\.)?(?i:express|connect|koa|fastify|\w*hono|createServer)[(;,]|` +
		`^require\("(?:express|fastify)"\)\(|^\{(?s:.*)\bfetch[(:,}]`
	if hasDefault && value.has(app) {
		start.Kind = api.App
		return start, exportsApp
	}
	return start, unknown
}

// kindOf goes by the names of a handler's parameters.
func (s source) kindOf(names []string) api.FunctionKind {
	first, second := names[0], append(names, "")[1]
	switch {
	case slices.Contains([]string{"req", "request"}, first):
		if slices.Contains([]string{"res", "response"}, second) || s.has(`\bResponse\b`) {
			return api.App
		}
	case slices.Contains([]string{"event", "evt"}, first), slices.Contains([]string{"context", "ctx"}, second),
		s.has(`\bstatusCode:`) && !s.has(`\bstatus:|\brequest\b`):
		return s.lambdaKind()
	}
	return ""
}

func (s source) lambdaKind() api.FunctionKind {
	if s.has(`\bhttpMethod\b`) && !s.has(`\brawPath\b|requestContext\??\.http\b`) {
		return api.LambdaV1
	}
	return api.Lambda
}
