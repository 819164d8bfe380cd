// Package buildprocess runs the builds of an embedded cluster, as child processes.
package buildprocess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/driver"
)

// Config configures a Builder.
type Config struct {
	// Dir holds the files of running builds, and their caches.
	Dir         string
	OpenArchive driver.OpenArchive
	Policy      driver.Policy
	Limits      limits.Limits
	// Confinement is nil on a system that has none.
	Confinement *confine.Policy
	// Variables go to every build, as NAME=VALUE.
	Variables []string
	// List shows a build among the pods until done is called. Deleting that pod calls stop.
	List func(build driver.Build, stop func()) (started func(pid int), done func())
}

// Builder is a driver.Builder.
type Builder struct {
	config Config
	site   recipe.Site
	// dir is the config's, without links.
	dir      string
	goCaches func() []string
}

func (b *Builder) ledgerDir() string { return filepath.Join(b.dir, "processes") }

// New clears what interrupted builds have left.
func New(config Config) (*Builder, error) {
	dir, err := filepath.Abs(config.Dir)
	if err = cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	b := &Builder{config: config, dir: dir, goCaches: sync.OnceValue(findGoCaches)}
	site := recipe.Site{Dir: filepath.Join(dir, "work"), Cache: filepath.Join(dir, "cache")}
	site.Variables = slices.DeleteFunc(os.Environ(), func(variable string) bool { return !concernsTools(variable) })
	if config.Confinement != nil {
		site.Variables = slices.DeleteFunc(site.Variables, namesCache)
		_ = confine.RemoveAll(site.Cache) // Each app has its own.
	}
	site.Variables = append(site.Variables, config.Variables...)
	if site.Ledger, err = procgroup.OpenLedger(b.ledgerDir()); err != nil {
		return nil, err
	}
	_ = confine.RemoveAll(site.Dir) // What a build has left must not keep the server from starting.
	b.site = site
	return b, os.MkdirAll(site.Dir, 0o700)
}

// concernsTools picks what build tools need to find themselves, their settings and their registries. With HOME they
// also find the user's caches.
func concernsTools(variable string) bool {
	prefixes := strings.Fields("PATH= HOME= USER= LOGNAME= TMPDIR= LANG= TZ= NETRC= SSL_CERT_FILE= SSL_CERT_DIR= " +
		"HTTP_PROXY= HTTPS_PROXY= ALL_PROXY= NO_PROXY= LC_ XDG_ ASDF_ MISE_")
	for _, runtime := range runtimes.All() {
		prefixes = append(prefixes, runtime.BuildVariables...)
	}
	variable = strings.ToUpper(variable)
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// Build implements driver.Builder.
func (b *Builder) Build(ctx context.Context, build driver.Build, log, artifact io.Writer) error {
	runtime := b.config.Policy.Builtin(build.Environment)
	if runtime == "" {
		return errors.New("an embedded cluster cannot run builder images: " +
			"give the environment a built-in runtime (--runtime), or use `fission up --driver kind`")
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	started, done := b.config.List(build, func() { stop(errors.New("the build's process was deleted")) })
	defer done()
	site := b.site
	site.Started = started
	site.Variables = slices.Clone(site.Variables)
	if container := build.Environment.Spec.Builder.Container; container != nil {
		for _, variable := range container.Env {
			if variable.ValueFrom != nil {
				fmt.Fprintf(log, "%s is not set: an embedded cluster does not read valueFrom.\n", variable.Name)
				continue
			}
			site.Variables = append(site.Variables, variable.Name+"="+variable.Value)
		}
	}
	source, err := b.config.OpenArchive(ctx, build.Package.Spec.Source)
	if err != nil {
		return err
	}
	job := recipe.NewJob(build, runtime, b.config.Limits)
	if b.config.Confinement != nil {
		return b.buildConfined(ctx, build, site, job, source, log, artifact)
	}
	return site.Build(ctx, job, source, log, artifact)
}
