package languages

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/internal/runtimes/descriptor"
)

func folderWith(t *testing.T, name, text string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheVersionAskedForIsUsedOrNamed(t *testing.T) {
	script := func(version string) string {
		return folderWith(t, "lang", "#!/bin/sh\necho 'lang "+version+" (build 7)'\n")
	}
	t.Setenv("PATH", script("3.2.1"))
	lang := tool{
		name: "lang", title: "Lang", program: "lang", parts: 2,
		places: []string{script("3.10.0") + "/lang", script("2.7.8") + "/lang"},
	}
	for asked, want := range map[string][2]string{
		"": {"3.2"}, "3": {"3.2"}, "2.7.1": {"2.7"}, "lang-3.10\r\n": {"3.10"},
		"3.3": {"3.10", ".lang-version asks for Lang 3.3, which is not installed, so 3.10 is used"},
		"4.0": {"3.10", "asks for Lang 4.0"},
	} {
		program, lack := lang.find(folderWith(t, ".lang-version", asked))
		if lang.ask(program) != want[0] || !strings.Contains(lack, want[1]) || (lack == "") != (want[1] == "") {
			t.Errorf("%q gave %s and %q, want %q", asked, lang.ask(program), lack, want)
		}
	}
}

func TestImagesFollowTheVersionAskedFor(t *testing.T) {
	for _, c := range []struct {
		runtime          *descriptor.Runtime
		file, text, want string
	}{
		{Java(), "pom.xml", "<project/>", "  "},
		{Java(), "pom.xml", "<maven.compiler.target>1.8<", "8 eclipse-temurin:8 maven:3-eclipse-temurin-8"},
		{Java(), "pom.xml", "<java.version>23<", "25 eclipse-temurin:25 maven:3-eclipse-temurin-25"},
		{Java(), "build.gradle", "JavaLanguageVersion.of(17)", "17-gradle eclipse-temurin:17 gradle:jdk17"},
		{Ruby(), "Gemfile", "gem 'ruby-vips'", "  "},
		{Ruby(), "Gemfile", "ruby '3.2.2'", "3.2.2 ruby:3.2.2 "},
		{Ruby(), ".tool-versions", "nodejs 20\nruby 3.3.6", "3.3 ruby:3.3 "},
		{PHP(), "composer.json", `{"php": "^7.3|^8.1"}`, "8.1 php:8.1-fpm composer:2"},
		{Rust(), "mise.toml", `rust = "1.85.1"`, "1.85 buildpack-deps:bookworm rust:1.85-bookworm"},
	} {
		got := c.runtime.ImagesFor(folderWith(t, c.file, c.text))
		if got.Variant+" "+got.Runtime+" "+got.Builder != c.want {
			t.Errorf("%s gave %+v, want %s", c.text, got, c.want)
		}
	}
}
