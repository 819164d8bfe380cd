package project

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/pkg/server/api"
)

const (
	databaseMagic = "SQLite format 3\x00"
	// Code that opens a database does so within this many bytes of a file, unless the file is a generated one.
	sourceBytes = 256 << 10
	// sqliteUses are the ways in which code and settings name SQLite, on a line that is no comment.
	sqliteUses = `(?m)^[ \t]*(?:(?:import|from)[ \t]+(?:[\w.]+,[ \t]*)*sqlite3\b|(?:[^\s#/*].*)?(?:` +
		`["'](?:node|bun):sqlite["']|django\.db\.backends\.sqlite3|provider[ \t]*=[ \t]*"sqlite"|` +
		`sqlite(?:\+\w+)?:///[^:]|jdbc:sqlite:[^:]|new \\?SQLite3\b|new \\?PDO\(["']sqlite:[^:]))`
	sourceEndings   = ".py .js .mjs .cjs .ts .mts .cts .prisma .php .java .kt .properties .ini .toml .yaml .yml"
	databaseEndings = ".db .db3 .sqlite .sqlite3"
)

func sqliteDrivers(language api.Builtin) []string {
	return strings.Fields(map[api.Builtin]string{
		api.Node:   "better-sqlite3 sqlite3 libsql @prisma/adapter-better-sqlite3 @mikro-orm/sqlite",
		api.Python: "aiosqlite apsw sqlite-utils pysqlite3 pysqlite3-binary",
		api.Go: "github.com/mattn/go-sqlite3 modernc.org/sqlite github.com/ncruces/go-sqlite3 " +
			"github.com/glebarez/sqlite gorm.io/driver/sqlite",
		api.Java: "sqlite-jdbc",
		api.Rust: "rusqlite sqlite",
		api.Ruby: "sqlite3",
	}[language])
}

// findSQLite names what shows that the app uses SQLite, or is "".
func (a *App) findSQLite(found descriptor.Project) string {
	if len(found.Data) > 0 {
		return found.Data[0]
	}
	if a.file == "" {
		drivers := sqliteDrivers(a.language)
		if at := slices.IndexFunc(drivers, frameworks.Dependencies(a.language, a.dir)); at >= 0 {
			return drivers[at]
		}
	}
	paths, _ := a.input().Paths() // Packing reports the error.
	uses := regexp.MustCompile(sqliteUses)
	for _, path := range paths {
		name, _ := filepath.Rel(a.dir, path)
		if !isTest(name) && showsSQLite(path, uses) {
			return name
		}
	}
	return ""
}

func isTest(name string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("/._", r) }),
		func(word string) bool {
			return slices.Contains([]string{"test", "tests", "conftest", "spec", "testdata"}, word)
		})
}

func showsSQLite(path string, uses *regexp.Regexp) bool {
	ending := strings.ToLower(filepath.Ext(path))
	switch {
	case slices.Contains(strings.Fields(databaseEndings), ending):
		return string(beginningOf(path, int64(len(databaseMagic)))) == databaseMagic
	case slices.Contains(strings.Fields(sourceEndings), ending):
		text := bytes.TrimPrefix(beginningOf(path, sourceBytes), []byte("\uFEFF"))
		return (bytes.Contains(text, []byte("sqlite")) || bytes.Contains(text, []byte("SQLite"))) && uses.Match(text)
	}
	return false
}

func beginningOf(path string, size int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	beginning, _ := io.ReadAll(io.LimitReader(file, size))
	return beginning
}
