package frameworks

import (
	"regexp"
	"slices"
	"sync"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestNoRowStartsADevelopmentServerOrHasABrokenPattern(t *testing.T) {
	for _, rows := range table() {
		for _, row := range rows {
			for _, line := range []string{row.Start.Command, row.Build, row.Release} {
				if ForProduction(line) != line {
					t.Errorf("%s runs %s", row.Name, line)
				}
			}
			for _, sign := range append(row.Signs, row.BuildIf, row.SQLite, row.OtherDatabase, Sign{"", row.Replaces}) {
				if _, err := regexp.Compile(sign.Pattern); err != nil {
					t.Errorf("%s: %v", row.Name, err)
				}
			}
		}
	}
}

func TestDevelopmentServersAreToldFromOthers(t *testing.T) {
	for _, command := range []string{
		"vite", "vite --host", "npx vite dev", "PORT=1 vite", "tsc && vite", "next dev -p 1", "nuxt", "nuxi dev", "ng serve",
		"cross-env A=b react-scripts start", "nest start --watch", "nodemon --exec babel-node a", "flask run",
		"python manage.py migrate && python manage.py runserver 0:1", `concurrently "api" "vite"`, "php -S 0:1", "go run .",
	} {
		if got := ForProduction(command); got != "" {
			t.Errorf("%q became %q", command, got)
		}
	}
	for command, want := range map[string]string{
		"vite build && node a.js": "", "next start": "", "node servers/vite": "", "nuxt start": "", "node next --a": "",
		"flask db upgrade && gunicorn run:app": "", "streamlit run a.py": "", "node nodemonitor.js": "",
		"uvicorn a:b --reload --reload-dir src": "uvicorn a:b", "node --watch a.js -p 1": "node a.js -p 1",
		"migrate && nodemon a.js": "migrate && node a.js",
	} {
		if want == "" {
			want = command
		}
		if got := ForProduction(command); got != want {
			t.Errorf("%q became %q", command, got)
		}
	}
}

func TestAKeyLastsWithItsDataAndGivesWayToTheAppsOwn(t *testing.T) {
	rails, dir := table()[api.Ruby][0], t.TempDir()
	keyWith := func(own map[string]string) string { return rails.VariablesFor(own)["SECRET_KEY_BASE"] }
	keys := make([]string, 8)
	var group sync.WaitGroup
	for i := range keys {
		group.Go(func() { keys[i] = keyWith(map[string]string{"FISSION_DATA_DIR": dir}) })
	}
	group.Wait()
	if keys = slices.Compact(keys); len(keys) != 1 || len(keys[0]) < 32 {
		t.Errorf("one app got the keys %q", keys)
	}
	if keyWith(map[string]string{"FISSION_DATA_DIR": t.TempDir()}) == keys[0] {
		t.Error("two apps share a key")
	}
	for _, own := range []map[string]string{
		{}, {"FISSION_DATA_DIR": dir, "SECRET_KEY_BASE": "own"}, {"FISSION_DATA_DIR": dir, "RAILS_MASTER_KEY": "own"},
	} {
		if key := keyWith(own); key != "" {
			t.Errorf("%v got the key %q", own, key)
		}
	}
}
