package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tprDays is the sample with both forms of a stored archive's URL, and the answers of all its routes.
func tprDays(t *testing.T) (*oldFission, []routeAnswer) {
	old := oldFissionOf(t, tprSample)
	old.add("timetriggers", `{"metadata":{"name":"five","namespace":"default"},
		"spec":{"cron":"0 0 3 1 1","functionref":{"name":"hello"}}}`)
	return old, append(slices.Clone(tprAnswers),
		old.addStored("built", "http://storagesvc.serverless", true),
		old.addStored("uploaded", goneServer(t)+"/proxy/storage", false))
}

// runIn runs the program in a folder, with more variables, and returns its standard output.
func (c *cluster) runIn(t *testing.T, dir, variable string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := c.command(args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(cmd.Env, variable), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("fission %s: %v\n%s", args, err, &stderr)
	}
	return string(stdout)
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%.3000s", want, got)
		}
	}
}

func TestDumpOfTheTPRDays(t *testing.T) {
	t.Parallel()
	old, answers := tprDays(t)
	c := embedded.private(t)
	c.needs(t, "node", "python3")
	controller := strings.TrimPrefix(old.controller(t, "0.3.0"), "http://")
	byController := c.dump(t, "--server", controller)
	byCluster := c.dump(t, "--from-cluster", "--kubeconfig", old.kubernetes17(t))
	wantText(t, dumpedObjects(t, byController), `"cron":"0 0 3 1 1 *"`)
	if !slices.Equal(contentOf(t, byController), contentOf(t, byCluster)) {
		t.Error("the controller and the cluster give different dumps")
	}
	if shop := dumpedObjects(t, c.dump(t, "--server", controller, "-n", "shop")); strings.Count(shop, "\n") != 6 {
		t.Errorf("-n shop:\n%s", shop)
	}
	dir := t.TempDir()
	wantText(t, c.runIn(t, dir, "FISSION_URL="+controller, "tpr2crd", "dump"),
		"Done: Saved 5 packages, 6 functions, 6 HTTP triggers, 1 watches, 1 message queue triggers, 2 time triggers.")

	old.change(func() { clear(old.archives) })
	wantText(t, c.runIn(t, dir, "FISSION_URL="+controller, "tpr2crd", "restore"), "is now the built-in runtime python",
		"began with seconds")
	c.wantAnswers(t, answers...)
	c.wantNothingToRestore(t, byController)
	c.mustRefuse(t, "upgrade dump --file - --server "+controller, "not a v0.1 server")
	c.mustRefuse(t, "dump --file - --server "+goneServer(t), "is not a Fission controller")
}

func TestDumpOfV01(t *testing.T) {
	t.Parallel()
	old := oldFissionOf(t, v01Sample)
	// By its UID alone this would pass for the newest, and a trigger pins the current one too.
	old.add("functions", `{"metadata":{"name":"ping","uid":"ff"},"environment":{"name":"NodeJS"},"code":%s}`,
		jsonText(nodeCode("older")))
	old.add("httptriggers", `{"metadata":{"name":"older"},"urlpattern":"/older","method":"GET",
		"function":{"name":"ping","uid":"ff"}}`)
	old.add("httptriggers", `{"metadata":{"name":"newest"},"urlpattern":"/newest/{id}","method":"GET",
		"function":{"name":"ping"}}`)
	old.add("httptriggers", `{"metadata":{"name":"lost"},"urlpattern":"/lost/{id}","method":"GET",
		"function":{"name":"ping","uid":"gone"}}`)
	c, controller, dir := embedded.private(t), old.controllerV01(t), t.TempDir()
	c.needs(t, "node", "python3")
	wantText(t, c.runIn(t, dir, "FISSION_URL="+controller, "upgrade", "dump"), "Done: Saved 5 functions, 7 HTTP triggers")
	wantText(t, string(contentOf(t, filepath.Join(dir, "fission-v01-state.json"))), `"2FA.check": "fa-check"`)
	wantText(t, c.runIn(t, dir, "FISSION_URL=", "upgrade", "restore"), `"gone" is not in the dump`)
	c.wantAnswers(t, append(slices.Clone(v01Answers),
		routeAnswer{"GET", "/older", "", "older"}, routeAnswer{"GET", "/newest/1", "", "pong 1\n"},
		routeAnswer{"GET", "/lost/2", "", "pong 2\n"})...)
	c.wantNothingToRestore(t, c.dump(t, "--server", controller))
	c.mustRefuse(t, "tpr2crd dump --file - --server "+controller, "fission upgrade dump")
}

func TestDumpWithMissingArchives(t *testing.T) {
	t.Parallel()
	old, c := oldFissionOf(t, tprSample), embedded.private(t)
	c.needs(t, "node")
	answer := old.addStored("uploaded", goneServer(t)+"/proxy/storage", true)
	// This is what the original tpr2crd wrote.
	urlsOnly, controller := writeFile(t, "old.json", jsonText(old.objects)), old.controller(t, "0.3.0")
	c.mustRefuse(t, "restore --file "+urlsOnly, `package "shop/uploaded"`, `function "shop/uploaded"`, "404",
		"--allow-missing-archives", "--old-server")
	if objects := dumpedObjects(t, c.dump(t)); objects != "" {
		t.Errorf("a refused restore wrote:\n%s", objects)
	}
	c.restore(t, urlsOnly, "--allow-missing-archives")
	c.wantNothingToRestore(t, urlsOnly, "--old-server", controller)
	c.wantAnswers(t, answer)
	c.wantNothingToRestore(t, urlsOnly)

	old.change(func() { old.archives["/fission/fission-functions/uploaded"] = []byte("other bytes") })
	file := writeFile(t, "dump.tgz", "an earlier dump")
	c.mustRefuse(t, "dump --file "+file+" --server "+controller, `package "shop/uploaded"`, "the package expects")
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) != 1 || string(contentOf(t, file)) != "an earlier dump" {
		t.Errorf("a failed dump left %v", left)
	}
	c.dump(t, "--server", controller, "--allow-missing-archives")
	old.change(func() { old.objects["functions"] = old.objects["functions"][:4] })
	output, err := c.command("dump", "--file", file, "--server", controller).CombinedOutput()
	wantText(t, string(output), "Warning: cannot fetch", "used by no function",
		`Warning: route "shop/uploaded" uses function`)
	if err != nil {
		t.Error(err)
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has %v, %v", info.Mode(), err)
	}
}

func TestDeleteTPRsOnlyOnceTheyAreDumped(t *testing.T) {
	t.Parallel()
	old, _ := tprDays(t)
	c, file := embedded.unstarted(t), filepath.Join(t.TempDir(), "tprs.json")
	flags := " --kubeconfig " + old.kubernetes17(t) + " --file " + file
	c.mustRefuse(t, "tpr2crd delete --yes"+flags, "Nothing was deleted", "tpr2crd dump")
	c.mustRefuse(t, "tpr2crd delete --yes"+flags+" --file "+tprSample, `function "shop/built" is not in it`)
	c.mustRefuse(t, "tpr2crd delete --yes"+flags+" --file "+writeFile(t, "urls.json", jsonText(old.objects)),
		"only the URLs")

	c.run(t, strings.Fields("tpr2crd dump"+flags)...)
	c.mustRefuse(t, "tpr2crd delete"+flags, "holds all 23 objects", "--yes")
	old.change(func() {
		old.objects["watches"][0] = []byte(strings.Replace(string(old.objects["watches"][0]), `"pod"`, `"service"`, 1))
	})
	c.mustRefuse(t, "tpr2crd delete --yes"+flags, "watch trigger", "has changed since")

	c.run(t, strings.Fields("dump"+flags)...)
	old.change(func() { old.deleteStatus = http.StatusInternalServerError })
	c.mustRefuse(t, "tpr2crd delete --yes"+flags, "deleting the ThirdPartyResource package.fission.io")
	c.mustRefuse(t, "tpr2crd delete --yes --file "+file+" --server "+old.controller(t, "0.4.0"), "500")
	c.mustRefuse(t, "tpr2crd delete --yes --file "+file+" --server "+old.controller(t, "0.3.0"),
		"only the controller of Fission 0.4")
	old.wantDeleted(t, 0)

	old.change(func() { old.deleteStatus = http.StatusOK })
	c.run(t, strings.Fields("tpr2crd delete --yes"+flags)...)
	old.wantDeleted(t, 7)
	c.run(t, "tpr2crd", "delete", "--yes", "--file", file, "--server", old.controller(t, "0.4.0"))
	old.wantDeleted(t, 8)
}
