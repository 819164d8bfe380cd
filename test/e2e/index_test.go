package e2e

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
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
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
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

// useIndex lets the builds of an existing environment install packages, such as "flask" from "pypi" or
// "express@5" from "npm". Pods may have no way out of the cluster, so this fetches the packages and their
// dependencies here, and serves them inside it. Embedded builds use the machine's registries, and need nothing.
func (c *cluster) useIndex(tb testing.TB, environment, registry string, packages ...string) {
	tb.Helper()
	if c.driver == local.Embedded {
		return
	}
	index.Lock()
	defer index.Unlock()
	c.mustKubectl(tb, fmt.Sprintf(indexManifest, server.StockImage(api.Python)), "apply", "-f", "-")
	folder, update := tb.TempDir(), []string{"env", "update", environment}
	var variables []string
	switch registry {
	case "pypi":
		fetchWheels(tb, folder, packages)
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
	c.mustKubectl(tb, "", "rollout", "status", "-n", "test-index", "deployment/index", "--timeout", patience.String())
	c.mustKubectl(tb, runTool(tb, folder, "tar", "-cf", "-", "."),
		"exec", "-i", "-n", "test-index", "deployment/index", "--", "tar", "-xmf", "-", "-C", "/packages")
	for _, variable := range variables {
		update = append(update, "--builder-env", variable)
	}
	c.run(tb, update...)
}

// runTool runs a program of the machine in a folder, and returns its standard output.
func runTool(tb testing.TB, dir, program string, args ...string) string {
	tb.Helper()
	prereq.Programs(tb, program)
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(stdout)
}

// fetchWheels fills simple/NAME/ with wheels for the stock image. A listing of such a folder is a valid index page.
func fetchWheels(tb testing.TB, folder string, packages []string) {
	wheels, machine := tb.TempDir(), map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	version := regexp.MustCompile(`3\.\d+`).FindString(server.StockImage(api.Python))
	args := []string{"-m", "pip", "download", "--only-binary=:all:", "--python-version", version}
	for _, platform := range []string{"manylinux_2_28_", "manylinux_2_17_", "manylinux2014_"} {
		args = append(args, "--platform", platform+machine)
	}
	runTool(tb, wheels, "python3", append(args, packages...)...)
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
	project := filepath.Dir(writeFile(tb, "package.json", "{}"))
	runTool(tb, project, "npm", append([]string{"install", "--package-lock-only", "--prefer-offline"}, packages...)...)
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
	runTool(tb, project, "npm", pack...)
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
	must(tb, json.Unmarshal(memberOf(tb, content, regexp.MustCompile(`^[^/]+/package\.json$`)), &manifest))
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
	save(tb, filepath.Join(folder, p.Name, "index.html"), jsonText(map[string]any{
		"name": p.Name, "versions": index.npmVersions[p.Name], "dist-tags": map[string]string{"latest": p.Version},
	}))
}
