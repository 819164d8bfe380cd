// Package indextest lets builds in a kind cluster install packages. Pods may have no way out of the cluster, so it
// fetches the packages and their dependencies on this machine, and serves them inside it.
package indextest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
)

// The index is a pod that serves a folder, laid out so that it is both a PyPI and an npm registry.
const (
	indexHost     = "index.test-index.svc.cluster.local"
	indexURL      = "http://" + indexHost
	indexManifest = `
{apiVersion: v1, kind: Namespace, metadata: {name: test-index}}
---
{apiVersion: v1, kind: Service, metadata: {name: index, namespace: test-index},
 spec: {selector: {app: index}, ports: [{port: 80, targetPort: 8000}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: index, namespace: test-index}
spec:
  selector: {matchLabels: {app: index}}
  template:
    metadata: {labels: {app: index}}
    spec:
      volumes: [{name: packages, emptyDir: {}}]
      containers:
        - name: index
          image: %s
          command: [python3, -m, http.server, --protocol, HTTP/1.1, --directory, /packages, "8000"]
          volumeMounts: [{name: packages, mountPath: /packages}]
          startupProbe: {tcpSocket: {port: 8000}, periodSeconds: 1, failureThreshold: 180}
`
)

// index has every npm version that was published, since one file lists all the versions of a package.
var index = struct {
	sync.Mutex
	npmVersions map[string]map[string]any
}{npmVersions: map[string]map[string]any{}}

// Serve publishes packages, such as "flask" from "pypi" or "express@5" from "npm", and returns the flags of
// "fission env update" that lead a builder to them. Node is the control plane's container, and image is Python's.
func Serve(tb testing.TB, node, image, registry string, packages ...string) (flags []string) {
	tb.Helper()
	index.Lock()
	defer index.Unlock()
	kubectl := func(stdin string, args ...string) {
		run(tb, "", stdin, "docker", append([]string{"exec", "--interactive", node, "kubectl"}, args...)...)
	}
	kubectl(fmt.Sprintf(indexManifest, image), "apply", "-f", "-")
	folder := tb.TempDir()
	var variables []string
	switch registry {
	case "pypi":
		FetchWheels(tb, folder, image, packages)
		variables = []string{
			"PIP_INDEX_URL=" + indexURL + "/simple", "PIP_TRUSTED_HOST=" + indexHost,
			"UV_DEFAULT_INDEX=" + indexURL + "/simple",
		}
	case "npm":
		fetchTarballs(tb, folder, packages)
		variables = []string{"npm_config_registry=" + indexURL}
	default:
		tb.Fatalf("the registry must be pypi or npm, not %q", registry)
	}
	kubectl("", "rollout", "status", "-n", "test-index", "deployment/index", "--timeout", "5m")
	kubectl(run(tb, folder, "", "tar", "-cf", "-", "."),
		"exec", "-i", "-n", "test-index", "deployment/index", "--", "tar", "-xmf", "-", "-C", "/packages")
	for _, variable := range variables {
		flags = append(flags, "--builder-env", variable)
	}
	return flags
}

// run runs a program of the machine in a folder, and returns its standard output.
func run(tb testing.TB, dir, stdin, program string, args ...string) string {
	tb.Helper()
	prereq.Programs(tb, program)
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(stdout)
}

// FetchWheels fills simple/NAME/ with wheels for a Python image. A listing of such a folder is a valid index page.
func FetchWheels(tb testing.TB, folder, image string, packages []string) {
	wheels, machine := tb.TempDir(), map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	version := regexp.MustCompile(`3\.\d+`).FindString(image)
	args := []string{"-m", "pip", "download", "--only-binary=:all:", "--python-version", version}
	for _, platform := range []string{"manylinux_2_28_", "manylinux_2_17_", "manylinux2014_"} {
		args = append(args, "--platform", platform+machine)
	}
	run(tb, wheels, "", "python3", append(args, packages...)...)
	files, err := os.ReadDir(wheels)
	must(tb, err)
	for _, file := range files {
		name, _, _ := strings.Cut(strings.ToLower(file.Name()), "-")
		name = strings.NewReplacer("_", "-", ".", "-").Replace(name)
		content := contentOf(tb, filepath.Join(wheels, file.Name()))
		save(tb, filepath.Join(folder, "simple", name, file.Name()), string(content))
	}
}

// fetchTarballs writes each package's tarballs to NAME/-/, and the list of its versions to NAME/index.html,
// which the server gives for /NAME.
func fetchTarballs(tb testing.TB, folder string, packages []string) {
	project := tb.TempDir()
	save(tb, filepath.Join(project, "package.json"), "{}")
	run(tb, project, "", "npm", append([]string{"install", "--package-lock-only", "--prefer-offline"}, packages...)...)
	var lock struct {
		Packages map[string]lockedPackage
	}
	must(tb, json.Unmarshal(contentOf(tb, filepath.Join(project, "package-lock.json")), &lock))
	wanted := map[string]lockedPackage{}
	for location, locked := range lock.Packages {
		if locked.Name == "" && location != "" {
			locked.Name = location[strings.LastIndex(location, "node_modules/")+len("node_modules/"):]
		}
		if location != "" && locked.runsInPods() {
			wanted[locked.Name+"@"+locked.Version] = locked
		}
	}
	pack := []string{"pack", "--prefer-offline", "--silent"}
	for spec := range wanted {
		pack = append(pack, spec)
	}
	run(tb, project, "", "npm", pack...)
	for _, locked := range wanted {
		locked.publish(tb, project, folder)
	}
}

// lockedPackage is an entry of package-lock.json.
type lockedPackage struct {
	Name, Version string
	OS, CPU       []string
}

func (p lockedPackage) runsInPods() bool {
	allows := func(list []string, value string) bool {
		return len(list) == 0 || slices.Contains(list, value) || strings.HasPrefix(list[0], "!")
	}
	return allows(p.OS, "linux") && allows(p.CPU, strings.Replace(runtime.GOARCH, "amd64", "x64", 1))
}

// publish takes the tarball that "npm pack" left in the project.
func (p lockedPackage) publish(tb testing.TB, project, folder string) {
	packed := filepath.Join(project, strings.NewReplacer("@", "", "/", "-").Replace(p.Name)+"-"+p.Version+".tgz")
	content := contentOf(tb, packed)
	var manifest map[string]any
	must(tb, json.Unmarshal(manifestIn(tb, content), &manifest))
	location, digest := path.Join(p.Name, "-", path.Base(p.Name)+"-"+p.Version+".tgz"), sha512.Sum512(content)
	manifest["dist"] = map[string]string{
		"tarball":   indexURL + "/" + location,
		"integrity": "sha512-" + base64.StdEncoding.EncodeToString(digest[:]),
	}
	if index.npmVersions[p.Name] == nil {
		index.npmVersions[p.Name] = map[string]any{}
	}
	index.npmVersions[p.Name][p.Version] = manifest
	save(tb, filepath.Join(folder, location), string(content))
	versions, err := json.Marshal(map[string]any{
		"name": p.Name, "versions": index.npmVersions[p.Name], "dist-tags": map[string]string{"latest": p.Version},
	})
	must(tb, err)
	save(tb, filepath.Join(folder, p.Name, "index.html"), string(versions))
}

func manifestIn(tb testing.TB, tarball []byte) []byte {
	unzipped, err := gzip.NewReader(bytes.NewReader(tarball))
	must(tb, err)
	for members := tar.NewReader(unzipped); ; {
		header, err := members.Next()
		must(tb, err)
		if _, name, _ := strings.Cut(header.Name, "/"); name == "package.json" {
			content, err := io.ReadAll(members)
			must(tb, err)
			return content
		}
	}
}

func contentOf(tb testing.TB, path string) []byte {
	content, err := os.ReadFile(path)
	must(tb, err)
	return content
}

func save(tb testing.TB, path, content string) {
	must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	must(tb, os.WriteFile(path, []byte(content), 0o644))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
