package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

func embeddedWith(t *testing.T, programs ...string) *cluster {
	c := embedded.shared(t)
	c.needs(t, programs...)
	return c
}

func languageSample(t *testing.T, name string) string {
	return string(contentOf(t, filepath.Join("testdata", "languages", name)))
}

func TestAGoProgramWithCCodeIsBuiltWithCgo(t *testing.T) {
	skipUnlessFull(t) // The standard library is compiled once more.
	t.Parallel()
	dir := writeProject(t, map[string]string{
		"go.mod":         "module shop\n\ngo 1.22\n",
		"sum/sum.go":     "package sum\n\n// static int sum() { return 1 + 2; }\nimport \"C\"\n\nvar Text = C.sum()\n",
		"sum/without.go": "//go:build !cgo\n\npackage sum\n\nvar Text = \"a stub\"\n",
		"main.go": `package main

import ("fmt"; "net/http"; "os"; "shop/sum")

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "sum ", sum.Text) })
	http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil)
}
`,
	})
	wantAnswer(t, embeddedWith(t, "go", "cc").deployApp(t, dir).open(t, "GET /", nil), 200, "sum 3")
}

func TestAProjectFromCargoNewRuns(t *testing.T) {
	t.Parallel()
	c, dir := embeddedWith(t, "cargo"), t.TempDir()
	runTool(t, dir, "cargo", "init", "--name", "shop", "--vcs", "none")
	_, err := c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), "Hello, world!", "before it listened")

	main := filepath.Join(dir, "src", "main.rs")
	save(t, main, languageSample(t, "main.rs"))
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "first")
	replaceIn(t, main, "first", "later")
	save(t, filepath.Join(dir, "src", "bin", "tool.rs"), "fn main() {}\n")
	app := c.deployApp(t, dir)
	wantAnswer(t, app.open(t, "GET /", nil), 200, "later")

	replaceIn(t, main, "let port", "let port: u8")
	_, err = c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), "src/main.rs:5", "mismatched types")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "later")
}

func TestASpringBootProjectRunsThroughMavensWrapper(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c, dir := embeddedWith(t, "java", "mvn"), writeProject(t, map[string]string{
		"pom.xml": languageSample(t, "spring.xml"), "src/main/java/shop/Spring.java": languageSample(t, "Spring.java"),
	})
	runTool(t, dir, "mvn", "--batch-mode", "wrapper:wrapper")
	app := c.deployApp(t, dir)
	wantParts(t, app.log, "Spring Boot (java, Maven)", "./mvnw")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "Java ")

	must(t, os.RemoveAll(filepath.Join(dir, ".mvn")))
	replaceIn(t, filepath.Join(dir, "pom.xml"), ">17<", ">99<")
	_, err := c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), "$ mvn", "pom.xml asks for Java 99, which is not installed")
}

func TestAProjectFromGradleInitRuns(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c, dir := embeddedWith(t, "java", "gradle"), t.TempDir()
	runTool(t, dir, "gradle", strings.Fields("init --no-daemon --type java-application --package shop "+
		"--java-version 17 --use-defaults")...)
	// The wrapper and the plugin download from hosts that are no package registries.
	must(t, os.Remove(filepath.Join(dir, "gradlew")))
	save(t, filepath.Join(dir, "settings.gradle.kts"), `include("app")`)
	save(t, filepath.Join(dir, "app/src/main/java/shop/App.java"), languageSample(t, "App.java"))
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "Java 17")
}

func TestSinatraRunsInProductionWithAndWithoutRackup(t *testing.T) {
	t.Parallel()
	c, dir := embeddedWith(t, "ruby", "bundle", "puma"), writeProject(t, map[string]string{
		"Gemfile": "gem 'sinatra'\ngem 'puma'\n", "package.json": "{}", ".ruby-version": "9.9.9\n",
		"app.rb": "require 'sinatra'\nget('/') { \"#{settings.environment} by #{File.basename($0)}\" }\n",
	})
	app := c.deployApp(t, dir)
	wantParts(t, app.log, "Sinatra (ruby, Bundler)", ".ruby-version asks for Ruby 9.9, which is not installed")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "production by app.rb")
	save(t, filepath.Join(dir, "config.ru"), "require './app'\nrun Sinatra::Application\n")
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "production by puma")
}

func TestAProjectFromRailsNewRuns(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c, dir := embeddedWith(t, "ruby", "bundle", "rails"), filepath.Join(t.TempDir(), "shop")
	runTool(t, filepath.Dir(dir), "rails", "new", "shop", "--minimal", "--skip-bundle", "--skip-test")
	// These are the gems that a system's packages have too.
	save(t, filepath.Join(dir, "Gemfile"), "gem 'rails'\ngem 'sqlite3'\ngem 'puma'\n")
	must(t, os.RemoveAll(filepath.Join(dir, "Gemfile.lock")))
	save(t, filepath.Join(dir, "db/migrate/1_create_visits.rb"),
		"class CreateVisits < ActiveRecord::Migration[6.1]\n  def change = create_table(:visits)\nend\n")
	save(t, filepath.Join(dir, "app/models/visit.rb"), "class Visit < ApplicationRecord\nend\n")
	save(t, filepath.Join(dir, "config/routes.rb"), "Rails.application.routes.draw do\n"+
		"  get 'visit', to: ->(_) { [200, {}, [\"visit #{Visit.create.id} in #{Rails.env}\"]] }\nend\n")
	app := c.deployApp(t, dir)
	wantParts(t, app.log, "Rails (ruby, Bundler)", "assets:precompile")
	wantAnswer(t, app.open(t, "GET /visit", nil), 200, "visit 1 in production")
	wantAnswer(t, app.open(t, "GET /robots.txt", nil), 200, "robots")
	save(t, filepath.Join(dir, "public/new.txt"), "new")
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /visit", nil), 200, "visit 2")
}

func TestPHPScriptsRunInFPM(t *testing.T) {
	t.Parallel()
	c, dir := embeddedWith(t, "php", "composer"), writeProject(t, map[string]string{
		"index.php": `<?php http_response_code(201); setcookie("a", "1"); setcookie("b", "2"); error_log("a logged line");
			echo PHP_SAPI, " $_SERVER[REQUEST_URI] ", getenv("MODE"), " ", $_POST["name"] ?? "", " ",
				strlen(file_get_contents("php://input"));`,
		"admin/index.php": `<?php echo "admin ", $_SERVER["PATH_INFO"] ?? "";`, "style.css": "p {}",
		"fail.php": `<?php throw new Exception("a private cause");`, "SHOUT.PHP": "<?php // a private source",
		"shop.sqlite": "private", ".htpasswd": "private", "old.php.bak": "private",
		"closed/.htaccess": "Require all denied\r\n", "closed/a/b.txt": "private",
	})
	app := c.deployApp(t, dir, "--env-var", "MODE=live")
	form := app.open(t, "POST /any/path?a=b", strings.NewReader("name=ada"),
		"Content-Type", "application/x-www-form-urlencoded")
	wantAnswer(t, form, 201, "fpm-fcgi /any/path?a=b live ada 8")
	if cookies := form.Header["Set-Cookie"]; len(cookies) != 2 {
		t.Errorf("got the cookies %q", cookies)
	}
	wantAnswer(t, app.open(t, "PUT /", strings.NewReader(strings.Repeat("a", 9<<20))), 201, " 9437184")
	wantAnswer(t, app.open(t, "GET /style.css", nil), 200, "p {}")
	wantAnswer(t, app.open(t, "GET /admin", nil), 200, "admin")
	wantAnswer(t, app.open(t, "GET /admin/index.php/users/7", nil), 200, "admin /users/7")
	for path, status := range map[string]int{
		"/fail.php": 500, "/SHOUT.PHP": 403, "/shop.sqlite": 201, "/.htpasswd": 201, "/old.php.bak": 201,
		"/closed/a/b.txt": 403,
	} {
		if body := wantAnswer(t, app.open(t, "GET "+path, nil), status); strings.Contains(body, "private") {
			t.Errorf("%s shows %s", path, body)
		}
	}
	c.awaitAppLog(t, "a logged line")
	c.awaitAppLog(t, "a private cause")

	save(t, filepath.Join(dir, "composer.json"), `{"autoload": {"psr-4": {"Shop\\": "src/"}}}`)
	save(t, filepath.Join(dir, "src/Cart.php"), `<?php namespace Shop; class Cart {}`)
	save(t, filepath.Join(dir, "public/index.php"),
		`<?php require "../vendor/autoload.php"; echo get_class(new Shop\Cart);`)
	wantAnswer(t, c.deployApp(t, dir).open(t, "GET /style.css", nil), 200, `Shop\Cart`)
}

func TestALaravelAppKeepsItsDatabaseAndItsKey(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c, dir := embeddedWith(t, "php"), t.TempDir()
	must(t, txtar.Write(txtar.Parse([]byte(languageSample(t, "laravel.txtar"))), dir))
	app := c.deployApp(t, dir, "--check", "/")
	wantParts(t, app.log, "Laravel (php)")
	wantAnswer(t, app.open(t, "GET /page", nil), 200, "visit 2, sealed, production")
}
