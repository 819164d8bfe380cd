package frameworks

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

const (
	quoted       = `\s*["']([\w./-]+)["']`
	svelteConfig = "svelte.config.* vite.config.*"
	// Without the variable, SvelteKit takes every request for HTTPS, and refuses forms that come over HTTP.
	svelteServer = "PROTOCOL_HEADER=x-forwarded-proto node build"
	nitroServer  = ".output/server/index.mjs"
)

func pages(folder string) *api.Site { return &api.Site{Directory: folder} }

func singlePage(folder string) *api.Site { return &api.Site{Directory: folder, Fallback: "index.html"} }

func entry(file string) descriptor.Start { return descriptor.Start{Entrypoint: file, Kind: api.App} }

func nodeRows() []Row {
	clientOnly := []Sign{{"react-router.config.* vite.config.*", `\bssr:\s*false`}}
	return []Row{
		{
			Name: "Next.js", Needs: needs("next"), Signs: []Sign{{"next.config.*", `\boutput["']?:\s*["']export["']`}},
			Build: "next build", Site: pages("out"), Replaces: `^next start\b`, Adjust: output("next.config.*", "distDir"),
		},
		{
			Name: "Next.js", Needs: needs("next"), Signs: []Sign{{Files: "app pages src/app src/pages"}},
			Build: "next build", Start: command("next start"),
			Caches: []string{".next"}, // Pages that are made anew go beside those of the build.
		},
		{Name: "Next.js", Needs: needs("next")},
		{
			Name: "Nuxt", Needs: needs("nuxt"), Signs: []Sign{{"package.json", `"build":\s*"nux[ti] generate`}},
			Site: pages(".output/public"),
		},
		{Name: "Nuxt", Needs: needs("nuxt"), Build: "nuxt build", Start: entry(nitroServer), Replaces: `^nux[ti] preview$`},
		{
			Name: "SvelteKit", Needs: needs("@sveltejs/kit"), Signs: []Sign{{svelteConfig, `@sveltejs/adapter-static`}},
			Build: "vite build", Site: pages("build"), Adjust: svelteSite,
		},
		{
			Name: "SvelteKit", Needs: needs("@sveltejs/kit"), Signs: []Sign{{svelteConfig, `@sveltejs/adapter-(?:node|auto)`}},
			// adapter-auto makes a Node server only on a platform that it knows to run one.
			Build: "vite build", BuildVariables: []string{"GCP_BUILDPACKS=true"},
			Start: command(svelteServer), Replaces: `^node (?:\./)?build(?:/index(?:\.js)?)?$`, Adjust: svelteOutput,
		},
		{Name: "SvelteKit", Needs: needs("@sveltejs/kit")},
		{Name: "Astro", Needs: needs("astro", "@astrojs/node"), Build: "astro build", Start: entry("dist/server/entry.mjs")},
		{Name: "Astro", Needs: needs("astro"), Signs: []Sign{{"astro.config.*", `\badapter:`}}},
		{
			Name: "Astro", Needs: needs("astro"), Build: "astro build", Site: pages("dist"),
			Adjust: output("astro.config.*", "outDir"),
		},
		{
			Name: "React Router", Needs: needs("@react-router/dev"), Signs: clientOnly, Build: "react-router build",
			Site: singlePage("build/client"), Replaces: `^react-router-serve\b`,
		},
		{
			Name: "React Router", Needs: needs("@react-router/dev", "@react-router/serve"), Build: "react-router build",
			Start: command("react-router-serve build/server/index.js"),
		},
		{
			Name: "Remix", Needs: needs("@remix-run/dev"), Signs: clientOnly, Build: "remix vite:build",
			Site: singlePage("build/client"), Replaces: `^remix-serve\b`,
		},
		{
			Name: "Remix", Needs: needs("@remix-run/serve"), Build: "remix vite:build",
			Start: command("remix-serve build/server/index.js"),
		},
		{
			Name: "TanStack Start", Needs: needs("@tanstack/react-start"), Signs: []Sign{{"vite.config.*", `\bnitro`}},
			Build: "vite build", Start: entry(nitroServer),
		},
		{
			Name: "TanStack Start", Needs: needs("@tanstack/react-start"), Build: "vite build",
			Start: command("srvx --prod -s ../client dist/server/server.js"),
		},
		{
			Name: "NestJS", Needs: needs("@nestjs/core"), Signs: []Sign{{Files: "nest-cli.json"}},
			Build: "nest build", Start: entry("dist/main.js"),
		},
		{Name: "NestJS", Needs: needs("@nestjs/core")},
		{
			Name: "Angular", Needs: needs("@angular/core"), Signs: []Sign{{Files: "angular.json"}},
			Build: "ng build", Site: singlePage("dist"), Adjust: angularOutput,
		},
		{Name: "Create React App", Needs: needs("react-scripts"), Build: "react-scripts build", Site: singlePage("build")},
		{Name: "Vue CLI", Needs: needs("@vue/cli-service"), Build: "vue-cli-service build", Site: singlePage("dist")},
		{Name: "Gatsby", Needs: needs("gatsby"), Build: "gatsby build", Site: pages("public")},
		{Name: "Docusaurus", Needs: needs("@docusaurus/core"), Build: "docusaurus build", Site: pages("build")},
		{Name: "Expo", Needs: needs("expo", "react-native-web"), Build: "expo export -p web", Site: singlePage("dist")},
		{
			Name: "Vite", Needs: needs("vite"), Signs: []Sign{{Files: "index.html"}},
			Build: "vite build", Site: singlePage("dist"), Adjust: output("vite.config.*", "outDir"),
		},
		{
			Name: "Vite", Needs: needs("vite"), Signs: []Sign{{"vite.config.*", `\broot:` + quoted}},
			Build: "vite build", Site: singlePage("dist"), Adjust: viteOutputBelowRoot,
		},
		{
			Name: "Functions Framework", Needs: needs("@google-cloud/functions-framework"),
			Signs: []Sign{{"index.*js function.js src/index.*", `\b(?:http|cloudEvent)\(\s*["']([\w-]+)["']|` +
				`^(?:module\.)?exports\.(\w+)\s*=|^export (?:const|(?:async )?function) (\w+)`}},
			Start: command("functions-framework --target={1}"),
		},
		{Name: "Hono", Needs: needs("hono")},
		{Name: "Fastify", Needs: needs("fastify")},
		{Name: "Koa", Needs: needs("koa")},
		{Name: "Express", Needs: needs("express")},
		// These come after the servers, whose projects may use them too.
		{Name: "Eleventy", Needs: needs("@11ty/eleventy"), Build: "eleventy", Site: pages("_site"), Adjust: eleventyOutput},
		{Name: "Browsersync", Needs: needs("browser-sync"), Signs: []Sign{{Files: "dist/index.html"}}, Site: pages("dist")},
	}
}

// output follows a setting that names a site's folder.
func output(files, setting string) func(string, *Row) {
	return func(dir string, row *Row) {
		row.Site.Directory = path.Clean(cmp.Or(Sign{files, `\b` + setting + `:` + quoted}.Value(dir), row.Site.Directory))
	}
}

func eleventyOutput(dir string, row *Row) {
	output("eleventy.config.* .eleventy.*js", "output")(dir, row)
	flag := Sign{"package.json", `"build":\s*"[^"]*eleventy[^"&;]* --output[= ]([\w./-]+)`}
	row.Site.Directory = path.Clean(cmp.Or(flag.Value(dir), row.Site.Directory))
}

func viteOutputBelowRoot(dir string, row *Row) {
	output("vite.config.*", "outDir")(dir, row)
	row.Site.Directory = path.Join(row.Signs[0].Value(dir), row.Site.Directory)
}

func svelteSite(dir string, row *Row) {
	output(svelteConfig, "pages")(dir, row)
	// A fallback of that name is meant to be sent with its status.
	if fallback := (Sign{svelteConfig, `\bfallback:` + quoted}).Value(dir); fallback != "404.html" {
		row.Site.Fallback = fallback
	}
}

func svelteOutput(dir string, row *Row) {
	if folder := (Sign{svelteConfig, `\bout:` + quoted}).Value(dir); folder != "" {
		row.Start.Command = strings.TrimSuffix(svelteServer, "build") + folder
	}
}

// angularOutput goes by the workspace's first application.
func angularOutput(dir string, row *Row) {
	var workspace struct {
		Projects map[string]struct {
			ProjectType string
			Architect   struct {
				Build struct {
					Builder string
					Options struct {
						OutputPath json.RawMessage
						SSR        struct{ Entry string }
					}
				}
			}
		}
	}
	_ = json.Unmarshal([]byte(code(dir, "angular.json")), &workspace) // Angular reports a broken one.
	for _, name := range slices.Sorted(maps.Keys(workspace.Projects)) {
		project := workspace.Projects[name]
		if project.ProjectType == "library" {
			continue
		}
		build := project.Architect.Build
		folders := struct{ Base, Browser, Server string }{"dist/" + name, "browser", "server"}
		if json.Unmarshal(build.Options.OutputPath, &folders.Base) != nil {
			_ = json.Unmarshal(build.Options.OutputPath, &folders) // It may be absent.
		}
		switch {
		case build.Options.SSR.Entry != "":
			server := path.Join(folders.Base, folders.Server, "server.mjs")
			row.Site, row.Start = nil, command("node "+shellescape.Quote(server))
		case strings.HasSuffix(build.Builder, ":application"):
			row.Site.Directory = path.Join(folders.Base, folders.Browser)
		default:
			row.Site.Directory = path.Clean(folders.Base)
		}
		return
	}
}
