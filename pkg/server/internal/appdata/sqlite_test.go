package appdata

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fission.local/fission/internal/testutil/prereq"
)

// writer prints the number of each row once that is committed. Its transactions also rewrite old pages, and it
// checkpoints often, so that a copy without locks is soon torn.
const writer = `
import itertools, sqlite3, sys, time
mode = sys.argv[1]
def connect():
    db = sqlite3.connect("shop.db", timeout=60)
    db.executescript(f"pragma synchronous = off; pragma wal_autocheckpoint = 20; {sys.argv[2]}")
    return db
db = connect()
db.executescript("create table rows (n integer primary key, filler blob); create index by_filler on rows (filler)")
for n in itertools.count(1):
    with db:
        db.execute("insert into rows values (?, randomblob(300))", [n])
        db.execute("update rows set filler = randomblob(300) where n = ?", [7919 % n + 1])
    print(n, flush=True)
    if mode == "reconnecting":
        db.close()
        db = connect()
    time.sleep(0.1 if mode == "resting" and n % 20 == 0 else 0.0002)
`

const checker = `
import sqlite3
db = sqlite3.connect("shop.db")
print(db.execute("pragma integrity_check").fetchone()[0], *db.execute("select count(*), max(n) from rows").fetchone())
`

// slowly takes as long over each write as a network might.
type slowly struct{ io.Writer }

func (s slowly) Write(p []byte) (int, error) {
	time.Sleep(20 * time.Millisecond)
	return s.Writer.Write(p)
}

func TestACopyOfABusyDatabaseIsWholeAndHasEveryEarlierRow(t *testing.T) {
	prereq.Programs(t, "python3")
	for _, how := range [][2]string{
		{"busy", "pragma journal_mode = wal"},
		{"reconnecting", "pragma journal_mode = wal"},
		{"busy", "pragma journal_mode = delete"},
		{"resting", "pragma locking_mode = exclusive; pragma journal_mode = wal"},
	} {
		t.Run(how[0]+", "+how[1], func(t *testing.T) {
			f := Folder(t.TempDir())
			deploy(t, f, files{"app.py": ""})
			committed, ended := startWriter(t, f, how[0], how[1])
			for round := range int64(6) {
				for wanted := max(committed.Load()+30, 600); committed.Load() < wanted && how[0] != "resting" ||
					committed.Load() <= round; time.Sleep(time.Millisecond) {
					if ended.Load() {
						t.Fatal("the writer has failed")
					}
				}
				before, copied, other := committed.Load(), new(bytes.Buffer), Folder(t.TempDir())
				must(t, f.Export(t.Context(), slowly{copied}))
				must(t, other.Import(t.Context(), copied, false))
				check := exec.Command("python3", "-c", checker)
				check.Dir = other.App()
				output, _ := check.CombinedOutput()
				words := append(strings.Fields(string(output)), "", "", "")
				if count, _ := strconv.ParseInt(words[1], 10, 64); words[0] != "ok" || words[1] != words[2] || count < before {
					t.Fatalf("with %d rows committed, the copy gave: %s", before, output)
				}
			}
		})
	}
}

func startWriter(t *testing.T, f Folder, args ...string) (committed *atomic.Int64, ended *atomic.Bool) {
	process := exec.CommandContext(t.Context(), "python3", append([]string{"-c", writer}, args...)...)
	process.Dir, process.Stderr = f.App(), os.Stderr
	output, err := process.StdoutPipe()
	must(t, err)
	must(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	committed, ended = new(atomic.Int64), new(atomic.Bool)
	go func() {
		defer ended.Store(true)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			committed.Add(1)
		}
	}()
	return committed, ended
}
