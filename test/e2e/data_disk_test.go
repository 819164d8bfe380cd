package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
)

const fillingApp = `
import sqlite3

def app(environ, start_response):
    db = sqlite3.connect("shop.db")
    db.execute("create table if not exists rows (filler)")
    if environ["PATH_INFO"] == "/add":
        with db:
            db.execute("insert into rows values (randomblob(100000))")
    start_response("200 OK", [])
    return [b"%s %d" % db.execute("select cast(integrity_check as blob), (select count(*) from rows) "
                                  "from pragma_integrity_check").fetchone()]
`

func TestAFullDiskFailsTheWriteAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", disk).CombinedOutput(); err != nil {
		prereq.Missing(t, "the right to mount a small disk: "+string(output))
	}
	t.Cleanup(func() { must(t, exec.Command("umount", disk).Run()) })
	c := embedded.private(t)
	c.needs(t, "python3")
	must(t, os.Symlink(disk, filepath.Join(c.home, "embedded", "data", "apps")))
	dir := writeProject(t, map[string]string{"app.py": fillingApp})
	c.deployApp(t, dir, "--prefix", "/shop")

	rows := 0
	for ; ; rows++ {
		if _, err := post(patientClient, c.routerURL+"/shop/add", ""); err != nil {
			break
		} else if rows > 40 {
			t.Fatal("the disk does not fill")
		}
	}
	c.awaitAppLog(t, "disk is full")
	wantRows := func() {
		t.Helper()
		if got, err := post(patientClient, c.routerURL+"/shop/", ""); err != nil || got != fmt.Sprint("ok ", rows) {
			t.Fatalf("got %q and %v, want all %d rows", got, err, rows)
		}
	}
	wantRows()

	save(t, filepath.Join(dir, "large.txt"), strings.Repeat(rand.Text(), 20_000))
	if _, err := c.tryDeployApp(dir); err == nil || !strings.Contains(err.Error(), "no room for the release") {
		t.Fatalf("a release that does not fit gave %v", err)
	}
	wantRows()
	c.run(t, "down")
	must(t, c.up())
	wantRows()

	dump := filepath.Join(t.TempDir(), "dump.tgz")
	c.run(t, "dump", "--file", dump)
	c = embedded.private(t)
	c.run(t, "restore", "--file", dump)
	wantRows()
}
