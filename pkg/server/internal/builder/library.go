package builder

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// firstLibrary is the only one that the first release had. Its path is kept, so that an upgrade needs no index.
const firstLibrary = "flask"

func libraries() (all []descriptor.Library) {
	for _, runtime := range runtimes.All() {
		all = append(all, runtime.Libraries...)
	}
	return all
}

// openLibrary returns the path of a descriptor.Library's archive. The first call installs it, as a build.
func (b *Builder) openLibrary(ctx context.Context, archive api.Archive) (path string, err error) {
	for _, environment := range store.All[*api.Environment](b.config.Cache) {
		for _, library := range libraries() {
			if library.Archive(environment).URL == archive.URL {
				return b.awaitLibrary(ctx, library, environment)
			}
		}
	}
	return "", fmt.Errorf("the environment of %s does not exist", archive.URL)
}

func (b *Builder) awaitLibrary(
	ctx context.Context, library descriptor.Library, environment *api.Environment,
) (string, error) {
	path := b.libraryPath(library, environment)
	// The installation goes on if its callers give up, so that a later one finds it done.
	installed := b.installs.DoChan(path, func() (any, error) {
		if _, err := os.Stat(path); err == nil || b.downloadLibrary(path) {
			return nil, nil
		}
		defer b.uploadLibrary(path)
		return nil, b.installLibrary(library, environment, path)
	})
	select {
	case result := <-installed:
		return path, result.Err
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for %s to be installed for environment %q: %w",
			library.Title, environment.Name, context.Cause(ctx))
	}
}

func (b *Builder) libraryPath(library descriptor.Library, environment *api.Environment) string {
	parts := []any{environment.UID, toolsOf(environment)}
	if library.Name != firstLibrary {
		parts = append(parts, library.Content)
	}
	return filepath.Join(b.libraries, digest(parts...))
}

func (b *Builder) installLibrary(library descriptor.Library, environment *api.Environment, path string) error {
	select {
	case b.slots <- struct{}{}:
		defer b.freeSlot(b.slots)
	case <-b.lifetime.Done():
		return b.lifetime.Err()
	}
	ctx, cancel := b.bounded(b.lifetime)
	defer cancel()
	return atomicfile.Write(path, func(file *os.File) error {
		var log buildLog
		if err := b.config.Driver.Build(ctx, libraryBuild(library, environment), &log, file); err != nil {
			return fmt.Errorf("the function imports %s, which environment %q lacks, and installing it failed: %w\n%s%s",
				library.Title, environment.Name, cmp.Or(context.Cause(ctx), err), lastLines(log.finish(""), 5), library.Advice)
		}
		return nil
	}, renameio.WithTempDir(b.partial))
}

// libraryBuild is the build of a package that holds only a manifest.
func libraryBuild(library descriptor.Library, environment *api.Environment) driver.Build {
	source := api.LiteralArchive([]byte(library.Content))
	source.Filename = library.Manifest
	return driver.Build{Environment: environment, Package: &api.Package{
		ObjectMeta: metav1.ObjectMeta{Namespace: environment.Namespace, Name: library.Name},
		Spec:       api.PackageSpec{Source: source, BuildCommand: driver.BuiltinCommand},
	}}
}

func lastLines(log string, count int) string {
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-count-1):], "")
}
