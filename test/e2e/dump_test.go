package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fission.local/fission/pkg/server/api"
)

func TestRestoreOldSamples(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node", "python3")
		c.emptyAfterwards(t, "default")
		for file, objects := range map[string]int{tprSample: 16, v01Sample: 18} {
			results := c.restore(t, file, "--timeout", "0") // Some functions cannot start without the index.
			if got := slices.Concat(results["created"], results["converted"], results["unchanged"]); len(got) != objects {
				t.Errorf("%s: %v", file, results)
			}
			c.wantNothingToRestore(t, file, "--timeout", "0")
		}
		// The stock image has no Flask, so the environment's builder installs it.
		c.in("default").useIndex(t, "python-3", "pypi", "flask")
		c.wantAnswers(t, slices.Concat(tprAnswers, v01Answers)...)
	})
}

var sampleAnswers = []routeAnswer{
	{"GET", "/sample/first", "", "first revision\n"},
	{"GET", "/sample/latest", "", "second revision\n"},
	{"GET", "/sample/split", "", "first revision\n"},
}

func TestRestoreFormat1(t *testing.T) {
	t.Parallel()
	c, sample := embedded.private(t), formatSample(t)
	c.needs(t, "node")
	c.restore(t, sample)
	c.wantAnswers(t, sampleAnswers...)
	if diff := cmp.Diff(dumpedObjects(t, sample), dumpedObjects(t, c.dump(t, "--secrets"))); diff != "" {
		t.Error(diff)
	}
}

// heavyZip is a function that answers with the SHA-256 of a file of random bytes beside it.
func heavyZip(size int64) (archive []byte, answer string) {
	var out bytes.Buffer
	files, digest := zip.NewWriter(&out), sha256.New()
	script, _ := files.Create("index.js")
	_, _ = io.WriteString(script, `module.exports = async () => ({status: 200,
		body: require('crypto').createHash('sha256')
			.update(require('fs').readFileSync(__dirname + '/data')).digest('hex')});`)
	data, _ := files.CreateHeader(&zip.FileHeader{Name: "data"})
	_, _ = io.CopyN(io.MultiWriter(data, digest), rand.NewChaCha8([32]byte{}), size)
	files.Close()
	return out.Bytes(), fmt.Sprintf("%x", digest.Sum(nil))
}

func (c *cluster) stored(tb testing.TB, content []byte) api.Archive {
	tb.Helper()
	info, err := c.client(tb).UploadArchive(tb.Context(), bytes.NewReader(content), "")
	if err != nil {
		tb.Fatal(err)
	}
	return api.StoredArchive(info.ID)
}

func TestDumpFromEmbeddedThroughKindAndBack(t *testing.T) {
	t.Parallel()
	middle, first, last := kind.shared(t), embedded.private(t), embedded.private(t)
	first.needs(t, "node")
	middle.emptyAfterwards(t, "sample")
	first.restore(t, formatSample(t))
	heavy, sum := heavyZip(longOr[int64](50<<20, 3<<20))
	first.createAll(t, routedFunction("sample", "heavy", first.stored(t, heavy))...)
	answers := append(slices.Clone(sampleAnswers), routeAnswer{"GET", "/sample/heavy", "", sum})
	first.wantAnswers(t, answers...)

	original := first.dump(t, "--secrets")
	file := original
	for _, c := range []*cluster{middle, last} {
		c.restore(t, file)
		c.wantAnswers(t, answers...)
		c.wantNothingToRestore(t, file)
		if file = c.dump(t, "--secrets", "-n", "sample"); withoutHistory(t, file) != withoutHistory(t, original) {
			t.Errorf("the dump of %s differs: %s", c.driver, cmp.Diff(dumpedObjects(t, original), dumpedObjects(t, file)))
		}
	}
}

func TestDumpIntoRestoreThroughAPipe(t *testing.T) {
	t.Parallel()
	from, to := embedded.shared(t), embedded.private(t)
	from.needs(t, "node")
	heavy, sum := heavyZip(1 << 20)
	from.createAll(t, append(routedFunction(from.namespace, "heavy", from.stored(t, heavy)),
		nodeEnvironment(from.namespace))...)
	dump, restore := from.command("dump", "--file", "-", "-n", from.namespace), to.command("restore", "--file", "-")
	restore.Stdin, _ = dump.StdoutPipe()
	if err := dump.Start(); err != nil {
		t.Fatal(err)
	}
	if output, err := restore.CombinedOutput(); err != nil || dump.Wait() != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	to.wantAnswers(t, routeAnswer{"GET", "/" + from.namespace + "/heavy", "", sum})
}

func TestDumpNamesADamagedArchive(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	code := c.stored(t, nodeCode("whole"))
	c.createAll(t, routedFunction("default", "hurt", code)...)
	_ = filepath.WalkDir(c.home, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == code.SHA256() {
			return os.WriteFile(path, []byte("damaged"), 0o600)
		}
		return nil
	})
	c.mustRefuse(t, "dump --file -", `package "default/hurt"`, "damaged", "--allow-missing-archives")
	c.dump(t, "--allow-missing-archives")
}

func TestARestoreThatIsKilledWhileWritingEndsWhole(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	file := writeFile(t, "many.json", manyOldFunctions(200))
	interrupted := c.command("restore", "--file", file)
	if err := interrupted.Start(); err != nil {
		t.Fatal(err)
	}
	for change, err := range api.Of[*api.Package](c.client(t)).Watch(t.Context(), "") {
		if err != nil || change.Object != nil {
			break
		}
	}
	_ = interrupted.Process.Kill()
	_ = interrupted.Wait()
	if results := c.restore(t, file); len(results["unchanged"]) != 601 {
		t.Errorf("the server did not finish it: %d unchanged, %d converted",
			len(results["unchanged"]), len(results["converted"]))
	}
	c.wantNothingToRestore(t, file)
	if packages, err := api.Of[*api.Package](c.client(t)).List(t.Context(), ""); err != nil || len(packages) != 200 {
		t.Errorf("%d packages, %v", len(packages), err)
	}
}

// manyOldFunctions is a dump of v0.1 in which each function has a route.
func manyOldFunctions(count int) string {
	functions, routes := make([]string, count), make([]string, count)
	for i := range count {
		name := fmt.Sprint("f", i)
		functions[i] = fmt.Sprintf(`{"metadata":{"name":%q},"environment":{"name":"node"},"code":%s}`, name,
			jsonText(nodeCode(name)))
		routes[i] = fmt.Sprintf(`{"metadata":{"name":%[1]q},"urlpattern":"/%[1]s","method":"GET","function":{"name":%[1]q}}`,
			name)
	}
	return fmt.Sprintf(`{"functions":[%s],"httptriggers":[%s],
		"environments":[{"metadata":{"name":"node"},"runContainerImageUrl":"fission/node-env"}],"namechanges":{}}`,
		strings.Join(functions, ","), strings.Join(routes, ","))
}
