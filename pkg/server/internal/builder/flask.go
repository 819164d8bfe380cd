package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/store"
)

// flask returns the path of a zip with Flask and what it needs, for a Python environment
// whose interpreter lacks them. The first call installs them, as a build.
func (b *Builder) flask(ctx context.Context, key driver.Key) (path string, err error) {
	environment := store.Get[*api.Environment](b.config.Cache, key.Namespace, key.Name)
	if environment == nil {
		return "", fmt.Errorf("environment %q does not exist in namespace %q", key.Name, key.Namespace)
	}
	path = b.flaskPath(environment)
	// The installation goes on if its callers give up, so that a later one finds it done.
	installed := b.installs.DoChan(path, func() (any, error) {
		if _, err := os.Stat(path); err == nil {
			return nil, nil
		}
		return nil, b.installFlask(environment, path)
	})
	select {
	case result := <-installed:
		return path, result.Err
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for pip to install Flask for environment %q: %w", key.Name, context.Cause(ctx))
	}
}

func (b *Builder) flaskPath(environment *api.Environment) string {
	return filepath.Join(b.flaskDir, digest(environment.UID, toolsOf(environment)))
}

func (b *Builder) installFlask(environment *api.Environment, path string) error {
	select {
	case b.slots <- struct{}{}:
		defer b.freeSlot()
	case <-b.lifetime.Done():
		return b.lifetime.Err()
	}
	file, err := os.CreateTemp(b.partial, "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	ctx, cancel := b.bounded(b.lifetime)
	defer cancel()
	var log buildLog
	if err := b.config.Driver.Build(ctx, flaskBuild(environment), &log, file); err != nil {
		return fmt.Errorf("the function imports Flask, which environment %q lacks, and installing it failed: %w\n%s"+
			"Let pip reach an index (set PIP_INDEX_URL or PIP_FIND_LINKS with --builder-env), put Flask in the function's package, "+
			"or use an interpreter or image that has it", environment.Name, cmp.Or(context.Cause(ctx), err), lastLines(log.finish(""), 5))
	}
	return errors.Join(file.Sync(), os.Rename(file.Name(), path))
}

// flaskBuild is the build of a package that holds only a requirements.txt.
func flaskBuild(environment *api.Environment) driver.Build {
	source := api.LiteralArchive([]byte("flask>=2,<4\n"))
	source.Filename = "requirements.txt"
	return driver.Build{Environment: environment, Package: &api.Package{
		ObjectMeta: metav1.ObjectMeta{Namespace: environment.Namespace, Name: "flask"},
		Spec:       api.PackageSpec{Source: source, BuildCommand: driver.BuiltinCommand},
	}}
}

func lastLines(log string, count int) string {
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-count-1):], "")
}
