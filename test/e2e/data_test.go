package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// shop is an app on SQLite that is released again and again, while callers add rows.
type shop struct {
	*cluster
	t      *testing.T
	random *rand.Rand
	dir    string
	// migrations has the names of Django's, the latest last.
	migrations []string
	// serving is the number of the last release that passed, and took how long its deploy did.
	serving int
	took    time.Duration

	router atomic.Value
	// kills is odd from a kill until the app serves again.
	kills atomic.Int64

	mu           sync.Mutex
	acknowledged []string
	failures     []error
}

func TestReleasesAndKillsLoseNoRow(t *testing.T) {
	for _, framework := range []string{"django", "express"} {
		t.Run("Embedded/"+framework, func(t *testing.T) {
			c := embedded.private(t)
			c.namespace = namespaceFor(t)
			runShop(t, c, framework, kind)
		})
		t.Run("Kind/"+framework, func(t *testing.T) {
			if framework == "express" && longOr(false, true) {
				t.Skip("this needs FISSION_TEST_FULL")
			}
			runShop(t, kind.exclusive(t), framework, embedded)
		})
	}
}

func runShop(t *testing.T, c *cluster, framework string, other *backend) {
	s := &shop{cluster: c, t: t, random: rand.New(rand.NewPCG(26, 0)), dir: t.TempDir()}
	s.router.Store(c.routerURL)
	s.prepare(framework)
	s.save(0, "")
	wantParts(t, c.deployApp(t, s.dir, "--prefix", "/"+c.namespace).log, "Chose --writes keep", "Release command")
	stop := s.addRows()
	flaws := []string{"migration", "start", "check"}
	for number := 1; number <= longOr(50, 4); number++ {
		switch number % 4 {
		case 2:
			s.releaseBroken(number, flaws[number/4%len(flaws)])
		case 3:
			s.releaseAndKill(number)
		default:
			s.release(number)
		}
	}
	dump, dumped := filepath.Join(t.TempDir(), "dump.tgz"), s.rows()
	c.run(t, "dump", "-n", c.namespace, "--file", dump)
	stop()
	t.Logf("%d rows, %d kills", len(s.acknowledged), s.kills.Load()/2)
	if len(s.failures) > 0 {
		t.Errorf("%d requests failed with no kill to blame, first: %v", len(s.failures), s.failures[0])
	}
	s.check(c, s.rows())

	if framework == "django" {
		t.Run("RestoredOnTheOtherBackend", func(t *testing.T) {
			there := other.shared(t).in(c.namespace)
			t.Cleanup(func() { there.empty(t) })
			there.needs(t, "python3")
			there.addVolume(t)
			// The two have different versions of Python, so what one has installed need not start on the other.
			there.run(t, "restore", "--file", dump, "--timeout", "0")
			there.deployApp(t, "testdata/data/reader")
			s.t = t
			s.check(there, dumped)
		})
	}
}

func (s *shop) prepare(framework string) {
	t := s.t
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/data/"+framework)))
	s.addVolume(t)
	if framework == "django" {
		s.needs(t, "python3")
		s.run(t, "env", "create", "python", "--runtime", "python", "--poolsize", "0")
		s.useIndex(t, "python", "pypi", "django")
		return
	}
	s.createNodeEnvironment(t)
	s.useIndex(t, "node", "npm", "express@5")
	dependencies := `"express": "5"`
	if s.driver == local.Embedded { // The first may have to be compiled, which takes minutes.
		dependencies += longOr(`, "better-sqlite3": "12"`, `, "libsql": "0.5"`)
	}
	save(t, filepath.Join(s.dir, "package.json"), `{"dependencies": {`+dependencies+`}}`)
}

// save gives the folder a release with a migration of its own.
func (s *shop) save(number int, flaw string) {
	save(s.t, filepath.Join(s.dir, "release.json"), fmt.Sprintf(`{"number": %d, "flaw": %q}`, number, flaw))
	if _, err := os.Stat(filepath.Join(s.dir, "manage.py")); err != nil {
		return
	}
	var after string
	if len(s.migrations) > 0 {
		after = fmt.Sprintf(`("shop", %q)`, s.migrations[len(s.migrations)-1])
	}
	s.migrations = append(s.migrations, fmt.Sprintf("%04d_step", number))
	save(s.t, s.lastMigration(), "from django.db import migrations\nfrom shop.rows import migrate\n"+
		"class Migration(migrations.Migration):\n"+
		"    dependencies = ["+after+"]\n    operations = [migrations.RunPython(migrate)]\n")
}

func (s *shop) lastMigration() string {
	return filepath.Join(s.dir, "shop", "migrations", s.migrations[len(s.migrations)-1]+".py")
}

func (s *shop) release(number int) {
	s.save(number, "")
	began := time.Now()
	s.deployApp(s.t, s.dir)
	s.serving, s.took = number, time.Since(began)
	s.wantServing()
}

func (s *shop) releaseBroken(number int, flaw string) {
	s.save(number, flaw)
	_, err := s.tryDeployApp(s.dir)
	if err == nil {
		s.t.Fatalf("release %d was taken, with a broken %s", number, flaw)
	}
	cause := "the " + flaw + " is broken"
	if flaw == "check" {
		cause = "GET /"
	}
	wantParts(s.t, err.Error(), cause)
	if flaw == "migration" && len(s.migrations) > 0 { // The next release fails unless this file has gone.
		must(s.t, os.Remove(s.lastMigration()))
		s.migrations = s.migrations[:len(s.migrations)-1]
	}
	s.wantServing()
}

// releaseAndKill runs the same deploy again afterwards.
func (s *shop) releaseAndKill(number int) {
	s.save(number, "")
	command := s.command("deploy", s.dir, "--name", s.namespace)
	must(s.t, command.Start())
	time.Sleep(time.Duration(s.random.Float64() * float64(s.took)))
	s.kills.Add(1)
	s.kill(s.random.IntN(2) == 0)
	_ = command.Wait()
	if s.driver == local.Embedded {
		eventually(s.t, func() error { return s.up() })
		s.router.Store(s.routerURL)
	}
	s.deployApp(s.t, s.dir)
	s.serving = number
	eventually(s.t, func() error { _, err := s.addRow(patientClient, ""); return err })
	s.kills.Add(1)
	s.wantServing()
}

// kill ends the server or the executor, or else all that runs the app.
func (s *shop) kill(control bool) {
	t := s.t
	switch {
	case s.driver == local.Embedded && control:
		pid := s.status(t).PID
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		eventually(t, func() error { return ended(pid) })
	case s.driver == local.Embedded:
		live, err := s.client(t).Live(t.Context(), s.namespace)
		must(t, err)
		for _, pod := range live.Pods {
			if pod.Function == s.namespace && pod.PID > 0 {
				_ = syscall.Kill(pod.PID, syscall.SIGKILL) // It may have ended by itself.
			}
		}
	case control:
		pod := s.componentPods(t, kube.Executor)[0]
		kill(t, pod)
		s.mustKubectl(t, "", "delete", "pod", "-n", kube.Namespace, pod.Name, "--grace-period=1")
		s.awaitReady(t, kube.Executor, "")
	default:
		own := metav1.ListOptions{LabelSelector: "functionName=" + s.namespace}
		pods, _, err := s.kubernetes(t).Pods().List(t.Context(), s.namespace, own)
		if err != nil || len(pods) != 1 {
			t.Fatalf("the app has %d pods, and the error %v", len(pods), err)
		}
		kill(t, pods[0])
	}
}

func (s *shop) wantServing() {
	s.t.Helper()
	if number, err := s.addRow(patientClient, ""); err != nil || number != fmt.Sprint(s.serving) {
		s.t.Fatalf("release %q answers, with the error %v; want %d", number, err, s.serving)
	}
}

func (s *shop) addRow(client *http.Client, id string) (release string, _ error) {
	return post(client, fmt.Sprintf("%s/%s/rows", s.router.Load(), s.namespace), id)
}

func (s *shop) addRows() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var callers sync.WaitGroup
	stop = func() { cancel(); callers.Wait() }
	s.t.Cleanup(stop)
	for caller := range 3 {
		client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
		callers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				id, kills := fmt.Sprint(caller, "-", n), s.kills.Load()
				_, err := s.addRow(client, id)
				s.mu.Lock()
				if err == nil {
					s.acknowledged = append(s.acknowledged, id)
				} else if kills%2 == 0 && kills == s.kills.Load() {
					s.failures = append(s.failures, err)
				}
				s.mu.Unlock()
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	return stop
}

func (s *shop) rows() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.acknowledged)
}

// check wants a sound database with each of these rows once, in which no process wrote between two writes of a process
// of another release. All of them write all the time.
func (s *shop) check(c *cluster, acknowledged []string) {
	t := s.t
	var report struct {
		Integrity, Tables []string
		Rows              []struct{ ID, Writer string }
	}
	text, err := post(patientClient, c.routerURL+"/"+c.namespace+"/report", "")
	must(t, err)
	must(t, json.Unmarshal([]byte(text), &report))
	migrated := slices.Contains(report.Tables, fmt.Sprint("migration_", s.serving))
	if !slices.Equal(report.Integrity, []string{"ok"}) || !migrated {
		t.Errorf("the integrity check says %v, of the tables %v", report.Integrity, report.Tables)
	}
	stored, turnOf, turn, holder := map[string]int{}, map[string]int{}, 0, ""
	for _, row := range report.Rows {
		stored[row.ID]++
		if release, _, _ := strings.Cut(row.Writer, " "); release != holder {
			turn, holder = turn+1, release
		}
		if earlier, wrote := turnOf[row.Writer]; wrote && earlier != turn {
			t.Fatalf("a process of release %s wrote again after another release had", holder)
		}
		turnOf[row.Writer] = turn
	}
	for _, id := range acknowledged {
		if stored[id] != 1 {
			t.Fatalf("the acknowledged row %s is there %d times", id, stored[id])
		}
	}
	if len(acknowledged) == 0 {
		t.Error("no row was acknowledged")
	}
}

const volumeManifest = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  storageClassName: standard
  accessModes: [ReadWriteOnce]
  capacity: {storage: %[2]s}
  local: {path: /var/%[1]s}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[3]s]}]}]}
`

// addVolume lets a kind cluster bind one more claim, as it may have only a fixed number of volumes.
func (c *cluster) addVolume(t *testing.T) {
	t.Helper()
	if c.driver != local.Kind {
		return
	}
	name, node := fmt.Sprint("test-volume-", time.Now().UnixNano()), c.controlPlane(t)
	docker(t, "exec", node, "mkdir", "-m", "777", "/var/"+name)
	c.mustKubectl(t, fmt.Sprintf(volumeManifest, name, api.DefaultDataSize, node), "apply", "-f", "-")
}
