package pack

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const pemKey = "-----BEGIN PRIVATE KEY-----\nnot a key\n-----END PRIVATE KEY-----\n"

func credentialPaths(files *Files) (paths []string) {
	for _, credential := range files.Credentials() {
		paths = append(paths, credential.Path)
	}
	return paths
}

func TestCredentialsAreKnownByNameOrContent(t *testing.T) {
	emptyHome(t)
	dir := tree{
		".env": "", "prod.env": "", "tls/KEY.PEM": "Bag Attributes\n" + pemKey, "web/.npmrc": "//host/:_authToken=abc",
		"deploy_key": "\ufeff" + strings.ReplaceAll(pemKey, "\n", "\r\n"), "chain.crt": "-----BEGIN CERTIFICATE\n" + pemKey,
		"shop-1a2b.json": `{"type": "service_account", "private_key": "-----BEGIN PRIVATE KEY-----\nnot a key"}`,

		"ca.pem": "-----BEGIN CERTIFICATE-----", ".npmrc": "//host/:_authToken=${TOKEN}", "node_modules/x/id_rsa": "",
		"sign.js": "const header = `\n" + pemKey + "`", ".venv/pyvenv.cfg": "", ".venv/id_rsa": "", ".env.example": "",
	}.write(t)
	want := strings.Fields(".env chain.crt deploy_key prod.env shop-1a2b.json tls/KEY.PEM web/.npmrc")
	for name, find := range map[string]func(string, []string, []string) (*Files, error){
		"Select": Select, "Project": Project,
	} {
		files, err := find(dir, []string{"."}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, credentialPaths(files)); diff != "" {
			t.Error(name, diff)
		}
		for _, file := range fileNames(files) {
			if name == "Project" && slices.Contains(want, file) || strings.HasPrefix(file, ".venv") {
				t.Errorf("%s packs %s", name, file)
			}
		}
	}
}

func TestTheLineThatIsAdvisedAllowsItsFile(t *testing.T) {
	emptyHome(t)
	rapid.Check(t, func(r *rapid.T) {
		const part = `[a*?\[\]!# ]{0,3}a`
		name := rapid.StringMatching(`(`+part+`/){0,2}`+part+`\.env`).Draw(r, "name")
		root := tree{"app/" + name: "", "app/index.js": "", "other/x": ""}.write(t)
		find := rapid.SampledFrom([]func() (*Files, error){
			func() (*Files, error) { return Project(filepath.Join(root, "app"), []string{"."}, nil) },
			func() (*Files, error) { return Select(root, []string{"app"}, nil) },
			func() (*Files, error) { return Select(root, []string{"app/*"}, nil) },
			func() (*Files, error) { return Select(filepath.Join(root, "other"), []string{"../app/*"}, nil) },
		}).Draw(r, "find")
		files, err := find()
		if err != nil || len(files.Credentials()) != 1 || files.Credentials()[0].Named {
			r.Fatal(files, err)
		}
		advice := files.Credentials()[0]
		if err := WriteFile(advice.IgnoreFile, strings.NewReader(advice.Line+"\r\n"), 0o600); err != nil {
			r.Fatal(err)
		}
		files, err = find()
		if err != nil || len(files.Credentials()) > 0 || !slices.Contains(files.Paths(), filepath.Join(root, "app", name)) {
			r.Fatal(advice, files, err)
		}
	})
}
