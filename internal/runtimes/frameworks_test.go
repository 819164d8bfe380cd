package runtimes

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

type files = map[string]string

// npm is a package.json with scripts, given as JSON's members, and dependencies.
func npm(scripts string, dependencies ...string) string {
	listed := `"` + strings.Join(dependencies, `": "*", "`) + `": "*"`
	return fmt.Sprintf(`{"scripts": {%s}, "dependencies": {%s}}`, scripts, listed)
}

// planOf describes how a project would be deployed. Its files are saved with the given change.
func planOf(t *testing.T, project files, saved func(string) string) string {
	dir, content := t.TempDir(), fstest.MapFS{}
	for name, text := range project {
		content[name] = &fstest.MapFile{Data: []byte(saved(text))}
	}
	if err := os.CopyFS(dir, content); err != nil {
		t.Fatal(err)
	}
	return planIn(dir, slices.Collect(maps.Keys(project)))
}

func planIn(dir string, paths []string) string {
	choice := Choose(dir, paths)
	if choice.Foreign != "" || len(choice.Languages) != 1 {
		return fmt.Sprint("no runtime: ", choice.Foreign, choice.Languages)
	}
	found, err := Detect(choice.Languages[0], dir)
	plan := fmt.Sprint(choice.Languages[0], " ", found.Framework, ": ", found.Entrypoint, found.Command)
	if err != nil {
		return plan + err.Error()
	}
	if found.Site != nil {
		plan += fmt.Sprint("site ", *found.Site)
	}
	if found.Data != nil {
		plan += fmt.Sprint(" keeps ", found.Data)
	}
	return plan + "."
}

const (
	pkg       = "package.json"
	express   = "require('express')().listen(3000)"
	flask     = "from flask import Flask\napp = Flask(__name__)\n"
	manage    = "from django.core.management import execute_from_command_line\n"
	wsgi      = "application = get_wsgi_application()\n"
	sqlite    = "ENGINE = 'django.db.backends.sqlite3'\n"
	rails     = "class Application < Rails::Application\nend\n"
	viteBuild = `"dev": "vite", "build": "vite build"`
)

func TestEachProjectGetsItsPlanOrItsCause(t *testing.T) {
	for want, projects := range map[string][]files{
		"node Vite: site {dist index.html}.": {
			{pkg: npm(viteBuild, "vite"), "index.html": "", "src/main.js": "history.listen()"},
			{pkg: npm(`"start": "vite --port 3000"`, "vite"), "index.html": ""},
			{pkg: npm(`"start": "npm run dev", `+viteBuild, "vite"), "index.html": "", "Gemfile": ""},
			{pkg: npm(`"start": "serve -s dist"`, "vite"), "index.html": "", "Procfile": "web: npx vite preview"},
		},
		"node Vite: site {web/out index.html}.": {{pkg: npm("", "vite"), "vite.config.ts": "root: 'web',\noutDir: './out'"}},
		"node Vite: server.js.": {
			{pkg: npm(`"start": "node server.js"`, "vite"), "index.html": "", "server.js": express},
			{pkg: npm(viteBuild, "vite"), "index.html": "", "server.js": express},
		},
		"node Create React App: site {build index.html}.": {{pkg: npm(`"start": "react-scripts start"`, "react-scripts")}},
		"node Angular: site {dist/shop/browser index.html}.": {{
			pkg:            npm(`"start": "ng serve"`, "@angular/core"),
			"angular.json": `{"projects": {"shop": {"architect": {"build": {"builder": "@angular/build:application"}}}}}`,
		}},
		"node Angular: site {www index.html}.": {{
			pkg:            npm("", "@angular/core"),
			"angular.json": `{"projects": {"a": {"architect": {"build": {"options": {"outputPath": "www"}}}}}}`,
		}},
		"node Next.js: site {out }.": {
			{pkg: npm(`"start": "next start"`, "next"), "next.config.ts": `output: "export"`},
		},
		"node Next.js: npm start.": {
			{pkg: npm(`"start": "next start"`, "next"), "next.config.js": "// output: 'export'"},
		},
		"node Next.js: next start.":            {{pkg: npm(`"start": "next dev"`, "next"), "app/page.js": ""}},
		"node Nuxt: .output/server/index.mjs.": {{pkg: npm(`"dev": "nuxt dev"`, "nuxt")}},
		"node Nuxt: site {.output/public }.":   {{pkg: npm(`"build": "nuxt generate"`, "nuxt")}},
		"node SvelteKit: PROTOCOL_HEADER=x-forwarded-proto node build.": {
			{pkg: npm(viteBuild, "@sveltejs/kit", "vite"), "svelte.config.js": "import a from '@sveltejs/adapter-auto'"},
			{pkg: npm(`"start": "node build"`, "@sveltejs/kit"), "svelte.config.js": "import a from '@sveltejs/adapter-node'"},
		},
		"node SvelteKit: site {build 200.html}.": {
			{pkg: npm("", "@sveltejs/kit"), "svelte.config.js": "'@sveltejs/adapter-static'\nfallback: '200.html'"},
		},
		"node SvelteKit: this SvelteKit project's adapter builds for another platform": {
			{pkg: npm("", "@sveltejs/kit"), "svelte.config.js": "'@sveltejs/adapter-vercel'"},
		},
		"node Astro: site {dist }.":          {{pkg: npm(`"start": "astro dev"`, "astro")}},
		"node Astro: dist/server/entry.mjs.": {{pkg: npm(`"start": "astro dev"`, "astro", "@astrojs/node")}},
		"node Gatsby: site {public }.":       {{pkg: npm(`"start": "gatsby develop"`, "gatsby")}},
		"node Docusaurus: site {build }.":    {{pkg: npm(`"start": "docusaurus start"`, "@docusaurus/core")}},
		"node Eleventy: site {_site }.":      {{pkg: npm(`"start": "npx @11ty/eleventy --serve --quiet"`, "@11ty/eleventy")}},
		"node Eleventy: site {www }.": {
			{pkg: npm("", "@11ty/eleventy"), ".eleventy.js": `dir: {input: "src", output: "./www"}`},
			{pkg: npm(`"build": "eleventy --output=www", "start": "eleventy --quiet --serve"`, "@11ty/eleventy")},
		},
		"node Browsersync: site {dist }.": {
			{pkg: npm(`"start": "browser-sync dist -w"`, "browser-sync"), "dist/index.html": ""},
			{
				pkg:                npm(`"build": "sass a", "start": "npm run build && node scripts/start.js"`, "browser-sync"),
				"scripts/start.js": "spawn('../node_modules/.bin/browser-sync')", "dist/index.html": "",
			},
		},
		"node Express: scripts/start.js.": {{
			pkg:                npm(`"start": "node scripts/start.js"`, "browser-sync", "express"),
			"scripts/start.js": "if (dev) require('browser-sync');" + express, "dist/index.html": "",
		}},
		"node Vue CLI: site {dist index.html}": {{pkg: npm("", "@vue/cli-service")}},
		"node React Router: site {build/client index.html}.": {{
			pkg: npm(`"start": "react-router-serve a"`, "@react-router/dev"), "react-router.config.ts": "ssr: false",
		}},
		"node NestJS: dist/main.": {{
			pkg: npm(`"build": "nest build", "start": "nest start", "start:prod": "node dist/main"`, "@nestjs/core"),
		}},
		"node Functions Framework: functions-framework --target=hello.": {
			{pkg: npm("", "@google-cloud/functions-framework"), "index.js": "functions.http('hello', (req, res) => {})"},
			{pkg: npm("", "@google-cloud/functions-framework"), "index.js": "exports.hello = (req, res) => res.send()"},
		},
		"node : index.jsindex.js exports a handler that needs Express's": {
			{"index.js": "exports.hello = (req, res) => res.send('hi')"},
		},
		"node Express: node -r dotenv/config a.js.": {{pkg: npm(`"start": "nodemon -r dotenv/config a.js"`, "express")}},
		"node Express: server.js.": {
			{pkg: npm(`"start": "nodemon"`, "express"), "server.js": express},
			{pkg: npm("", "express"), "server.js": express, "requirements.txt": "", "tool.py": "def main():\n  return 1"},
		},
		`node : the "start" script in package.json runs a development server`: {{pkg: npm(`"start": "webpack serve"`, "a")}},

		"python Django: a.wsgi.application keeps [db.sqlite3].": {
			{"manage.py": manage, "a/wsgi.py": wsgi, "a/settings.py": sqlite, pkg: npm(`"start": "gulp"`, "gulp")},
			{"manage.py": manage, "a/wsgi.py": wsgi, "a/settings.py": sqlite, "Procfile": "web: ./manage.py runserver"},
		},
		"python Django: a.wsgi.application.": {
			{"manage.py": manage, "a/wsgi.py": wsgi, "a/settings.py": sqlite + "dj_database_url.config()"},
		},
		"python Flask: uvicorn a:app --port $PORT.": {
			{"app.py": flask, "Procfile": "web: uvicorn a:app --reload --port $PORT"},
		},
		"python Flask: app.app.": {
			{"app.py": flask, "Procfile": "web: flask --app app run -p $PORT"},
			{"app.py": flask, "dashboard.py": "import streamlit", pkg: npm(viteBuild, "vite"), "index.html": ""},
		},
		"python FastHTML: main.app.":                                {{"main.py": "app, rt = fast_app()"}},
		"python Streamlit: python3 -m streamlit run 'my app.py' --": {{"my app.py": "import streamlit as st"}},
		"python Gradio: GRADIO_SERVER_PORT=$PORT": {
			{"app.py": "import gradio as gr\ngr.Blocks().launch()"},
		},
		"python Functions Framework: python3 -m functions_framework --target=hi ": {
			{"main.py": "@functions_framework.http\ndef hi(request):\n  return ''"},
		},
		"python AWS Lambda: handler.handler.": {{pkg: "{}", "handler.py": "def handler(event, context):\n  return {}"}},
		"no runtime: [node python]": {
			{pkg: npm("", "express"), "a.js": express, "requirements.txt": "", "app.py": flask},
		},

		"ruby Rails: bundle exec ruby bin/rails server": {
			{"Gemfile": "", "config.ru": "", "config/application.rb": rails, pkg: npm(`"build": "esbuild"`, "esbuild")},
		},
		"ruby Sinatra: bundle exec puma -b":     {{"Gemfile": "gem 'sinatra'\ngem 'puma'", "config.ru": ""}},
		"ruby Sinatra: bundle exec ruby app.rb": {{"Gemfile": "", "app.rb": "require 'sinatra'"}},
		"ruby Rack: bundle exec rackup":         {{"Gemfile": "# gem 'puma'", "config.ru": ""}},
		"ruby : found no Ruby server":           {{"Gemfile": ""}},
		"ruby : ruby a.rb.":                     {{"Gemfile": "", pkg: "{}", "Procfile": "web: ruby a.rb"}},
		"php : ..":                              {{"index.php": "", "script.js": "alert(1)"}},
		"php : site.": {
			{"composer.json": "{}", "Procfile": "web: vendor/bin/heroku-php-apache2 site/"},
		},
		"php Laravel: public keeps [database/database.sqlite storage].": {{
			"composer.json": "{}", "artisan": "", "public/index.php": "", pkg: npm(viteBuild, "vite"),
			"config/database.php": "env('DB_CONNECTION', 'sqlite')", "Procfile": "web: php artisan serve",
		}},
		"java Spring Boot: .": {
			{"pom.xml": "<groupId>org.springframework.boot</groupId>", "Procfile": "web: ./mvnw spring-boot:run"},
			{"build.gradle.kts": `id("org.springframework.boot")`, pkg: "{}"},
		},
		"rust Rocket: .": {{"Cargo.toml": "rocket = '0.5'", "src/main.rs": "", "Procfile": "web: cargo run"}},
		"rust : this Rust project has no program": {{"Cargo.toml": "", "src/lib.rs": ""}},
		"no runtime: Elixir":                      {{"mix.exs": "", "assets/app.js": express}},
		"no runtime: Deno":                        {{"deno.json": "{}", "main.ts": "Deno.serve(() => {})"}},
	} {
		for _, project := range projects {
			onWindows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
			for _, saved := range []func(string) string{strings.Clone, onWindows} {
				if got := planOf(t, project, saved); !strings.HasPrefix(got, want) {
					t.Errorf("%q:\n got %s\nwant %s", project, got, want)
				}
			}
		}
	}
}
