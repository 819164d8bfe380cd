package languages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/pkg/server/api"
)

// Rust describes projects of Cargo.
func Rust() *descriptor.Runtime {
	return language{
		Runtime: descriptor.Runtime{
			Name: api.Rust, VersionCommand: []string{"cargo", "--version"}, Requests: 1000,
			// This image has the libraries, such as OpenSSL and libpq, that the builder's lets a crate link to.
			Image: "buildpack-deps:bookworm", BuilderImage: "rust:1-bookworm",
			Manifests:      []string{"cargo.toml"},
			BuilderEnv:     []string{"CARGO_HOME=/.fission-cache/cargo"},
			BuildVariables: []string{"CARGO_", "RUSTUP_"},
		},
		tool: tool{
			name: "rust", title: "Rust", program: "cargo", versionFlag: "--version", parts: 2,
			places: []string{"~/.rustup/toolchains/[0-9s]*/bin/cargo"},
			asks:   []frameworks.Sign{{Files: "rust-toolchain.toml rust-toolchain", Pattern: `^(?:channel\s*=\s*")?` + number}},
		},
		images: func(_, version string) descriptor.Images {
			builder := "rust:" + cmp.Or(version, "1") + "-bookworm"
			return descriptor.Images{Variant: version, Runtime: "buildpack-deps:bookworm", Builder: builder}
		},
		detect: detectRust, install: buildRust, server: rustServer,
	}.runtime()
}

func cargoShows(dir, pattern string) bool {
	return frameworks.Sign{Files: "Cargo.toml", Pattern: pattern}.Shows(dir)
}

func detectRust(dir string, project *descriptor.Project) error {
	const workspace = `^\[workspace[\].]`
	project.PackageManager = "Cargo"
	if !has(dir, "src/main.rs src/bin/*") && !cargoShows(dir, `^\[\[bin\]\]|`+workspace) {
		return errors.New("this Rust project has no program: there is no src/main.rs, src/bin or [[bin]] in Cargo.toml")
	}
	project.Kind = api.App
	for top := dir; top != filepath.Dir(top) && !cargoShows(top, workspace) && !has(top, ".git"); {
		if top = filepath.Dir(top); cargoShows(top, workspace) {
			project.Root, project.Include = top, []string{"."}
		}
	}
	return nil
}

// buildRust leaves the programs in target/release, where a Procfile expects them.
func buildRust(ctx context.Context, b *descriptor.Build) error {
	b.Has(b.Dir, "Cargo.toml")
	// Only rustup's own cargo knows a channel such as nightly.
	cargo := "cargo"
	if (frameworks.Sign{Files: "rust-toolchain*", Pattern: `\b(?:nightly|beta)\b`}).Shows(b.Dir) {
		cargo = `rustup run "$(rustup show active-toolchain | cut -d' ' -f1)" cargo`
	}
	target, release, err := cargoTarget(ctx, b)
	if err != nil {
		return err
	}
	defer release()
	fmt.Fprintln(b.Log, "$ cargo build --release")
	line := cargo + ` build --release --message-format json-render-diagnostics > "$DEPLOY_PKG"`
	if err := b.Run(ctx, b.Dir, line, b.Log, "CARGO_TARGET_DIR="+target); err != nil {
		return err
	}
	return keepPrograms(b.Deploy, filepath.Join(b.Dir, "target", "release"))
}

func rustServer(dir, entrypoint string) (string, error) {
	var names []string
	entries, _ := os.ReadDir(filepath.Join(dir, "target", "release"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	wanted := cmp.Or(entrypoint, frameworks.Sign{Files: "Cargo.toml", Pattern: `^default-run\s*=\s*"(.+?)"`}.Value(dir))
	if wanted == "" && len(names) > 1 {
		wanted = frameworks.Sign{Files: "Cargo.toml", Pattern: `^\[package\][^\[]*?^name\s*=\s*"(.+?)"`}.Value(dir)
	}
	for _, name := range names {
		if name == wanted || wanted == "" && len(names) == 1 {
			return shellescape.Quote("./target/release/" + name), nil
		}
	}
	if len(names) == 0 {
		return "", errors.New("the build made no program")
	}
	return "", fmt.Errorf("choose one of the build's programs with --entrypoint: %s", strings.Join(names, ", "))
}
