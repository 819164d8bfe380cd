package project

import (
	"os"
	"path/filepath"
	"testing"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

func TestSQLiteIsFoundWhereAnAppUsesIt(t *testing.T) {
	for _, c := range []struct {
		file, text string
		found      bool
	}{
		{"package.json", `{"dependencies": {"better-sqlite3": "12"}}`, true},
		{"db.mjs", "import { DatabaseSync } from 'node:sqlite';", true},
		{"db.js", "const { DatabaseSync } = require(\"node:sqlite\");\r\n", true},
		{"app.py", "\uFEFFimport os, sqlite3\r\n", true},
		{"app.py", "def db():\n    from sqlite3 import connect", true},
		{"app.py", `engine = create_engine("sqlite+aiosqlite:///shop.db")`, true},
		{"site/settings/base.py", `    'ENGINE': 'django.db.backends.sqlite3',`, true},
		{"prisma/schema.prisma", "datasource db {\n  provider = \"sqlite\"\n}", true},
		{"Shop.DB", databaseMagic + "pages", true},
		{"Thumbs.db", "pictures", false},
		{"app.py", "# import sqlite3\n#'ENGINE': 'django.db.backends.sqlite3'", false},
		{"db.js", "// require('node:sqlite')", false},
		{"app.py", `engine = create_engine("sqlite:///:memory:")`, false},
		{"tests/db.py", "import sqlite3", false},
		{"README.md", "import sqlite3", false},
	} {
		a := &App{dir: t.TempDir(), language: api.Node}
		path := filepath.Join(a.dir, c.file)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(c.text), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
		if sign := a.findSQLite(descriptor.Project{}); (sign != "") != c.found {
			t.Errorf("%s with %q gave %q", c.file, c.text, sign)
		}
	}
}
