package node

import (
	"slices"
	"testing"
)

func TestAllThatAProjectStatesChoosesItsPackageManager(t *testing.T) {
	const pnpm9, berry8 = "lockfileVersion: '9.0'", "__metadata:\n  version: 8\n"
	for _, c := range []struct {
		want    string
		project files
	}{
		{" npm install", files{}},
		{" npm ci", files{"package-lock.json": "", "yarn.lock": ""}},
		{"npm@10.2.0 npm ci", files{"package-lock.json": "", manifestFile: `{"packageManager": "npm@10.2.0"}`}},
		{"pnpm@9 pnpm install --frozen-lockfile", files{"pnpm-lock.yaml": pnpm9}},
		{"pnpm@9 pnpm install --frozen-lockfile", files{
			"pnpm-lock.yaml": pnpm9, manifestFile: `{"engines": {"pnpm": ">=8"}}`,
		}},
		{"pnpm@10 pnpm install --frozen-lockfile", files{
			"pnpm-lock.yaml": pnpm9, manifestFile: `{"engines": {"pnpm": ">=10"}}`,
		}},
		{"pnpm@10 pnpm install --frozen-lockfile", files{"pnpm-lock.yaml": pnpm9, "pnpm-workspace.yaml": "allowBuilds: {}"}},
		{"pnpm@8 pnpm install --frozen-lockfile", files{"pnpm-lock.yaml": "lockfileVersion: '6.0'"}},
		{"pnpm@9.4.0 pnpm install --frozen-lockfile", files{"pnpm-lock.yaml": pnpm9, ".tool-versions": "pnpm 9.4.0\r\n"}},
		{"pnpm@9.1.0 pnpm install --frozen-lockfile", files{
			manifestFile: `{"packageManager": "pnpm@9.1.0+sha512.ab"}`, "pnpm-lock.yaml": "", "package-lock.json": "",
		}},
		{"pnpm@^11.1 pnpm install --no-frozen-lockfile", files{
			manifestFile: `{"devEngines": {"packageManager": {"name": "pnpm", "version": "^11.1"}}}`,
		}},
		{"yarn@1 yarn install --non-interactive --frozen-lockfile", files{
			"yarn.lock": "", manifestFile: `{"devEngines": {"packageManager": [{"name": "npm"}, {"name": "yarn"}]}}`,
		}},
		{"yarn@1.22.5 yarn install --non-interactive", files{manifestFile: `{"volta": {"yarn": "1.22.5"}}`}},
		{"yarn@1 yarn install --non-interactive", files{manifestFile: `{"packageManager": "yarn@../x"}`}},
		{"@yarnpkg/cli-dist@4 yarn install --immutable", files{"yarn.lock": "\r\n__metadata:\r\n  version: 10\r\n"}},
		{"@yarnpkg/cli-dist@4.13 yarn install --immutable", files{"yarn.lock": berry8}},
		{"@yarnpkg/cli-dist@3 yarn install --immutable", files{"yarn.lock": "__metadata:\n  version: 6\n"}},
		{"@yarnpkg/cli-dist@4 yarn install --no-immutable", files{".yarnrc.yml": ""}},
		{"@yarnpkg/cli-dist@4.5.3 yarn install --immutable", files{
			"yarn.lock": berry8, ".yarnrc.yml": "yarnPath: .yarn/releases/yarn-4.5.3.cjs",
		}},
		{" yarn install --immutable", files{"yarn.lock": berry8, ".yarnrc.yml": "yarnPath: own.cjs", "own.cjs": ""}},
		{"bun@1 bun install --frozen-lockfile", files{"bun.lockb": "", "yarn.lock": "# bun ./bun.lockb --hash: 1"}},
	} {
		m, _ := readManifest(folder(t, c.project))
		if got := managerOf(m); got.tool+" "+got.install != c.want {
			t.Errorf("%v gave %+v, want %s", c.project, got, c.want)
		}
	}
}

func TestOnlyScriptsThatRunCallAManager(t *testing.T) {
	m, _ := readManifest(folder(t, files{manifestFile: `{"scripts": {
		"start": "npm run serve:all", "preserve:all": "yarn migrate", "serve:all": "npm start", "test": "bun test"}}`}))
	if got := m.calledManagers("start"); !slices.Equal(got, []string{"yarn"}) {
		t.Errorf("got %q", got)
	}
}
