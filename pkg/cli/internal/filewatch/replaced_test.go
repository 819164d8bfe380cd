package filewatch

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestSavesAreSeenInFoldersThatWereReplaced(t *testing.T) {
	project := filepath.Join(t.TempDir(), "project")
	write(t, project+"/specs/app.yaml", specs)
	write(t, project+"/src/deep/a.js", "0")
	t.Chdir(project)
	caughtUp := start(t)
	caughtUp()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, way := range []struct {
		name   string
		remove func()
	}{
		{"deleted", func() { must(os.RemoveAll("src")) }},
		{"moved away", func() { must(os.Rename("src", "old")) }},
		{"deleted while a shell is in it", func() {
			held, err := os.Open("src/deep")
			must(err)
			t.Cleanup(func() { held.Close() })
			must(os.RemoveAll("src"))
		}},
		{"deleted with the working directory", func() { must(os.RemoveAll(project)); caughtUp() }},
		{"moved away with the working directory", func() { must(os.Rename(project, project+"-old")) }},
	} {
		t.Log(way.name)
		way.remove()
		write(t, project+"/specs/app.yaml", specs)
		for _, content := range []string{"made again", "saved later", "and once more"} {
			write(t, project+"/src/deep/a.js", way.name+content)
			awaitWorkingDirectory(t, project)
			caughtUp()
		}
	}
}

// awaitWorkingDirectory waits until the loop has moved this process into the folder that now has the path.
func awaitWorkingDirectory(t *testing.T, path string) {
	for deadline := time.Now().Add(time.Minute); !sameFolder(stat("."), stat(path)); time.Sleep(quietTime) {
		if time.Now().After(deadline) {
			t.Fatal("the loop stays in the folder that was replaced")
		}
	}
}
