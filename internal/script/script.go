// Package script runs users' programs as they really arrive: from a zip that lost their
// execute bit, without a shebang, or saved on Windows.
package script

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"fission.local/fission/internal/atomicfile"
)

const byteOrderMark = "\uFEFF"

// compiledMagic begins ELF, 64-bit Mach-O and universal Mach-O files.
var compiledMagic = []string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}

// Compiled reports whether a file that begins with head is a compiled program.
func Compiled(head []byte) bool {
	return slices.ContainsFunc(compiledMagic, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
}

// Prepare makes a file fit to run, changing it in place, and returns the command line that runs it.
func Prepare(path string) ([]string, error) {
	head, err := Head(path)
	if err != nil {
		return nil, err
	}
	if err := makeExecutable(path); err != nil {
		return nil, err
	}
	if Compiled(head) {
		return []string{path}, nil
	}
	line, _, _ := strings.Cut(string(head), "\n")
	if strings.ContainsRune(line, 0) {
		return nil, fmt.Errorf("%s is neither a program for this system nor a script in UTF-8 (a Windows program,"+
			" or UTF-16 text?)", filepath.Base(path))
	}
	if strings.HasSuffix(line, "\r") || strings.HasPrefix(line, byteOrderMark) {
		if err := toUnixText(path); err != nil {
			return nil, err
		}
	}
	return append(interpreter(strings.TrimPrefix(line, byteOrderMark)), path), nil
}

// PrepareFolder prepares the shell scripts at a folder's top, as a script may run or source its neighbours.
func PrepareFolder(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.EqualFold(filepath.Ext(entry.Name()), ".sh") {
			_, _ = Prepare(filepath.Join(dir, entry.Name())) // One that is never used may be anything.
		}
	}
}

// PrepareCommand prepares a folder, and the program in it that a shell command begins with.
func PrepareCommand(dir, line string) {
	PrepareFolder(dir)
	if program := strings.Fields(line)[0]; strings.Contains(program, "/") && filepath.IsLocal(program) {
		_, _ = Prepare(filepath.Join(dir, program)) // The shell says what is wrong with it.
	}
}

// Head returns the first bytes of a file: as many as Go searches for a build ID.
func Head(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 32<<10))
}

func makeExecutable(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&0o100 != 0 {
		return err
	}
	return os.Chmod(path, 0o755)
}

// toUnixText replaces the file in one step, since other instances may be running it.
func toUnixText(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte(byteOrderMark)), []byte("\r\n"), []byte("\n"))
	return atomicfile.WriteBytes(path, text, renameio.WithStaticPermissions(0o755))
}

// interpreter reads a shebang as Linux does: a program, and at most one argument.
func interpreter(firstLine string) []string {
	shebang, ok := strings.CutPrefix(firstLine, "#!")
	if shebang = strings.TrimSpace(shebang); !ok || shebang == "" {
		return []string{"/bin/sh"}
	}
	if end := strings.IndexAny(shebang, " \t"); end >= 0 {
		return []string{shebang[:end], strings.TrimSpace(shebang[end:])}
	}
	return []string{shebang}
}
