package languages

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/script"
	"fission.local/fission/pkg/server/api"
)

const gradleFiles = "build.gradle build.gradle.kts */build.gradle */build.gradle.kts"

// Java describes projects of Maven and Gradle.
func Java() *descriptor.Runtime {
	return language{
		Runtime: descriptor.Runtime{
			Name: api.Java, VersionCommand: []string{"java", "-version"}, Requests: 200,
			Image: "eclipse-temurin:21", BuilderImage: "maven:3-eclipse-temurin-21",
			Manifests: []string{"pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"},
			// The images name folders that only root may write, and Java does not take its home from HOME.
			BuilderEnv: []string{
				"MAVEN_CONFIG=", "MAVEN_OPTS=-Duser.home=/.fission-cache", "GRADLE_USER_HOME=/.fission-cache/gradle",
			},
			BuildVariables: []string{"MAVEN_", "MVNW_", "GRADLE_", "JAVA_TOOL_OPTIONS"},
		},
		tool: tool{
			name: "java", title: "Java", program: "java", versionFlag: "-version", parts: 1,
			places: []string{
				"/usr/lib/jvm/*/bin/java", "/Library/Java/JavaVirtualMachines/*/Contents/Home/bin/java",
				"~/.sdkman/candidates/java/*/bin/java",
			},
			asks: []frameworks.Sign{
				{Files: "system.properties .sdkmanrc", Pattern: `^java(?:\.runtime\.version)?\s*=\s*(?:\w+-)?` + number},
				{Files: "pom.xml", Pattern: `<(?:java\.version|maven\.compiler\.(?:release|target)|release)>` + number},
				{Files: gradleFiles, Pattern: `(?:JavaLanguageVersion\.of\(|jvmToolchain\(|VERSION_(?:1_)?)(\d+)`},
			},
		},
		images: javaImages, detect: detectJava, install: buildJava, server: javaServer,
		variables: func(program, _ string) map[string]string {
			target, _ := filepath.EvalSymlinks(program)
			return map[string]string{"JAVA_HOME": filepath.Dir(filepath.Dir(target))}
		},
	}.runtime()
}

// javaImages takes the next release with long-term support, as only those keep their images.
func javaImages(dir, version string) descriptor.Images {
	supported := []string{"8", "11", "17", "21", "25", version}
	version = supported[slices.IndexFunc(supported, func(one string) bool {
		return compareReleases(one, cmp.Or(version, "21")) >= 0
	})]
	if !has(dir, "pom.xml gradlew") {
		return descriptor.Images{
			Variant: version + "-gradle", Runtime: "eclipse-temurin:" + version, Builder: "gradle:jdk" + version,
		}
	}
	return descriptor.Images{
		Variant: version, Runtime: "eclipse-temurin:" + version, Builder: "maven:3-eclipse-temurin-" + version,
	}
}

func detectJava(dir string, project *descriptor.Project) error {
	switch project.Kind = api.App; {
	case has(dir, "pom.xml"):
		project.PackageManager = "Maven"
	case has(dir, gradleFiles):
		project.PackageManager = "Gradle"
	default:
		return errors.New("there is no pom.xml or build.gradle here; deploy the folder that has one")
	}
	return nil
}

func buildJava(ctx context.Context, b *descriptor.Build) error {
	program, wrapper, arguments := "gradle", "gradlew", " --no-daemon --console=plain clean assemble"
	if b.Has(b.Dir, "pom.xml") {
		program, wrapper = "mvn", "mvnw"
		arguments = " --batch-mode --no-transfer-progress -Dmaven.test.skip=true clean package"
	} else if (frameworks.Sign{Files: gradleFiles, Pattern: `^\s*application\b|["']application["']`}).Shows(b.Dir) {
		arguments += " installDist"
	}
	// A wrapper does not work without its folder, which some projects keep out of git.
	if has(b.Dir, wrapper) && has(b.Dir, ".mvn/wrapper/*.properties gradle/wrapper/*.jar") {
		program = "./" + wrapper
		script.PrepareCommand(b.Dir, program)
	}
	if err := b.Shell(ctx, b.Dir, program+arguments); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(b.Dir+"/.gradle"), os.RemoveAll(b.Dir+"/build/distributions"))
}

// javaServer looks for a jar with a main class, and then for the start script of Gradle's application plugin.
func javaServer(dir, entrypoint string) (string, error) {
	for _, glob := range []string{
		entrypoint, "target/quarkus-app/*.jar", "build/quarkus-app/*.jar", "build/install/*/bin/*", "target/*.?ar",
		"build/libs/*.?ar", "*/build/install/*/bin/*", "*/target/*.?ar", "*/build/libs/*.?ar",
	} {
		files, _ := fs.Glob(os.DirFS(dir), glob)
		files = slices.DeleteFunc(files, func(file string) bool { return !isRunnable(filepath.Join(dir, file)) })
		// Of the jars in one folder, the largest is the one with the dependencies in it.
		slices.SortFunc(files, func(a, b string) int {
			return cmp.Or(cmp.Compare(path.Dir(a), path.Dir(b)), cmp.Compare(size(dir, b), size(dir, a)))
		})
		switch files = slices.CompactFunc(files, func(a, b string) bool { return path.Dir(a) == path.Dir(b) }); {
		case len(files) > 1:
			return "", fmt.Errorf("choose one of the build's programs with --entrypoint: %s", strings.Join(files, ", "))
		case len(files) == 1 && path.Base(path.Dir(files[0])) == "bin":
			return shellescape.Quote("./" + files[0]), nil
		case len(files) == 1:
			return "java $JAVA_OPTS -jar " + shellescape.Quote(files[0]), nil
		case entrypoint != "":
			return "", fmt.Errorf("the entrypoint %q is no jar with a Main-Class", entrypoint)
		}
	}
	return "", errors.New("the build made no jar with a Main-Class; have it make one, or give --command")
}

func isRunnable(file string) bool {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return filepath.Base(filepath.Dir(file)) == "bin" && filepath.Ext(file) != ".bat"
	}
	defer archive.Close()
	manifest, _ := fs.ReadFile(archive, "META-INF/MANIFEST.MF")
	return strings.Contains(string(manifest), "Main-Class:")
}

func size(dir, file string) int64 {
	if info, err := os.Stat(filepath.Join(dir, file)); err == nil {
		return info.Size()
	}
	return 0
}
