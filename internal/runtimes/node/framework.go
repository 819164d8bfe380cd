package node

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/pkg/server/api"
)

// buildWithFramework gives the build what the project's framework needs.
func buildWithFramework(ctx context.Context, b *descriptor.Build) (descriptor.Result, error) {
	b.Has(b.Dir, manifestFile)
	row := frameworks.Find(api.Node, b.Dir)
	b.Variables = slices.Concat(row.BuildVariables, b.Variables)
	m, _ := readManifest(b.Dir) // The build reports a broken one.
	if script, _ := m.startScript(row); row.Build != "" && m.Scripts["build"] == "" && script == "" {
		line := "npm pkg set --force " + shellescape.Quote("scripts.build="+row.Build)
		if _, err := b.Output(ctx, b.Dir, line); err != nil {
			return descriptor.Result{}, err
		}
	}
	return build(ctx, b)
}

// startScript names the script that starts the app in production, if it has one. Skipped is a "start" script that
// runs a development server.
func (m *manifest) startScript(row frameworks.Row) (name, skipped string) {
	script := m.expand(m.Scripts["start"])
	switch {
	case script == "":
	case row.Replaces != "" && regexp.MustCompile(row.Replaces).MatchString(script),
		row.Site != nil && frameworks.OnlyServesFiles(script):
		return "", ""
	case !m.runsDevelopmentTool(script) && (fileOfScript(script) != "" || frameworks.ForProduction(script) != ""):
		return "start", ""
	default:
		skipped = m.Scripts["start"]
	}
	if script := m.expand(m.Scripts["start:prod"]); row.Site == nil && frameworks.ForProduction(script) != "" {
		return "start:prod", skipped
	}
	return "", skipped
}

// runsDevelopmentTool reports whether a script ends in a tool of the project that starts a development server.
func (m *manifest) runsDevelopmentTool(script string) bool {
	tool := source(script).find(`\bnode +(?:\./)?((?:scripts|tools|build)/[\w./-]+) *$`)
	if tool == nil {
		return false
	}
	s := readSource(m.dir, m.findScript(tool[1]))
	return s.has(`["'/](?:browser-sync|webpack-dev-server)["']`) &&
		!s.has(`["'](?:express|koa|fastify|(?:node:)?https?)["']`)
}

// expand puts the text of the scripts that a script calls in their place.
func (m *manifest) expand(script string) string {
	call := regexp.MustCompile(`\b(?:(?:npm|pnpm|yarn|bun) +run +|pnpm +|yarn +|npm:)([\w:-]+)`)
	const maxDepth, maxBytes = 4, 4096 // Scripts may call each other in a circle.
	for depth := 0; depth < maxDepth && len(script) < maxBytes; depth++ {
		script = call.ReplaceAllStringFunc(script, func(text string) string {
			if called := m.Scripts[call.FindStringSubmatch(text)[1]]; called != "" {
				return called
			}
			return text
		})
	}
	return script
}

// site is nil unless the framework builds to static files, and the project has no server of its own for them.
func (m *manifest) site(row frameworks.Row) *api.Site {
	if script, _ := m.startScript(row); script != "" || row.Site == nil || m.workerMain() != "" {
		return nil
	}
	if file := m.findScript("server"); file != "" {
		if _, shape := classify(m.dir, file); shape == listens {
			return nil
		}
	}
	return row.Site
}

// checkNeedsNoExpress refuses a handler that counts on Express's response, which Google's and Vercel's platforms
// supply. It would load, and then fail each request.
func (m *manifest) checkNeedsNoExpress(start descriptor.Start) error {
	file := m.fileOf(start.Entrypoint)
	s := readSource(m.dir, file)
	const handler = `(?:\bexports(?:\.[\w$]+)?=|\bexport default ?|\bexport const [\w$]+=|\bexport )` +
		`(?:async ?)?(?:function ?[\w$]*)?\(req\w*,res\w*\)`
	if file == "" || !s.has(handler) || !s.has(`\bres(?:ponse)?\.(?:send|json|status)\(`) || s.has(`express|\.listen\(`) ||
		frameworks.Find(api.Node, m.dir).Name != "" {
		return nil
	}
	return fmt.Errorf("%s exports a handler that needs Express's request and response, as for Google's Functions "+
		"Framework\nExport it by a name, and add that with: npm install @google-cloud/functions-framework", file)
}
