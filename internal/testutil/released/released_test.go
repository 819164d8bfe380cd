package released

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// errorLog collects the errors that would fail a test.
type errorLog struct {
	testing.TB
	errors []string
}

func (l *errorLog) Errorf(format string, args ...any) {
	l.errors = append(l.errors, fmt.Sprintf(format, args...))
}

func TestARemovalFailsAndAnAdditionPasses(t *testing.T) {
	file := filepath.Join(t.TempDir(), "list.txt")
	if err := os.WriteFile(file, []byte("kept\r\nremoved\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	log := &errorLog{TB: t}
	Check(log, file, []string{"added", "kept"})
	if len(log.errors) != 1 || !strings.HasSuffix(log.errors[0], ": removed") {
		t.Errorf("got %q", log.errors)
	}
}
