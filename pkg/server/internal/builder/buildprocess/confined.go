package buildprocess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/driver"
)

// confinedBuild gives one build its folders. Whatever an app's code can write is that app's alone, so that it cannot
// change what another's build gets.
type confinedBuild struct {
	policy  *confine.Policy
	runtime api.Builtin
	// work lasts for this build. The cache and the home are the app's.
	work, cache, home string
	// tools has the package managers that are fetched for all apps, and toolsHome is the home for fetching them.
	tools, toolsHome string
	readable         []string
	// goCaches are the user's own GOCACHE and GOMODCACHE, for a build that may share them.
	goCaches []string
}

// buildConfined confines the build's commands, and the server's own handling of the files that they leave.
func (b *Builder) buildConfined(
	ctx context.Context, build driver.Build, site recipe.Site, job recipe.Job, source string, log, artifact io.Writer,
) (err error) {
	policy, app := b.config.Confinement, filepath.Join(b.dir, "apps", appFolder(build, job))
	shared := filepath.Join(b.dir, "shared", string(job.Runtime))
	c := &confinedBuild{
		policy: policy, runtime: job.Runtime,
		cache: filepath.Join(app, string(job.Runtime)), home: filepath.Join(app, "home"),
		tools: filepath.Join(shared, "tools"), toolsHome: filepath.Join(shared, "home"),
	}
	if c.work, err = os.MkdirTemp(site.Dir, ""); err != nil {
		return err
	}
	defer func() {
		_ = confine.RemoveAll(c.work)
		trimAppCaches(filepath.Dir(app))
	}()
	links := policy.Find(settings)
	c.readable = policy.Public(slices.Concat(links.Targets(), namedPaths(b.site.Variables))...)
	maps.Copy(links, policy.Toolchains())
	if err := cmp.Or(c.makeFolders(links), os.Chtimes(app, time.Time{}, time.Now())); err != nil {
		return err
	}
	// The go command runs none of a project's code. Without shared caches, each app would compile the standard library.
	if job.Runtime == api.Go && isStandard(build, job) {
		c.goCaches = b.goCaches()
	}
	site.Dir, site.Cache, site.Ledger = c.work, app, site.Ledger.Through(c.start)
	site.Tools = descriptor.Tools{Dir: c.tools, Change: func(work func() error) error {
		return policy.Within(confine.Rules{Write: []string{c.tools, b.ledgerDir()}}, work)
	}}
	output := &refusalWatcher{Writer: log}
	own := confine.Rules{Read: []string{source, c.tools}, Write: []string{c.work, c.cache, c.home, b.ledgerDir()}}
	err = policy.Within(own.And(confine.Rules{Read: c.readable}), func() error {
		return site.Build(ctx, job, source, output, artifact)
	})
	if err != nil && (output.refused.Load() || errors.Is(err, fs.ErrPermission)) {
		return fmt.Errorf("%w\nIf a file was refused: %s", err, confine.Advice)
	}
	return err
}

func (c *confinedBuild) temporary() string { return filepath.Join(c.work, "t") }

func (c *confinedBuild) makeFolders(links confine.Links) (err error) {
	for _, folder := range []string{c.temporary(), c.cache, c.home, c.tools, c.toolsHome} {
		err = errors.Join(err, os.MkdirAll(folder, 0o700))
	}
	return errors.Join(err, links.Furnish(c.home, "."), links.Furnish(c.toolsHome, "."))
}

// start starts one of the build's commands.
func (c *confinedBuild) start(command *exec.Cmd) error {
	home, temporary := c.home, c.temporary()
	rules := confine.Rules{Read: append([]string{c.tools}, c.readable...), Write: []string{c.work, c.cache, c.home}}
	if filepath.Dir(command.Dir) == c.tools { // A command that fetches a tool gets nothing that the app has written.
		home, temporary = c.toolsHome, c.toolsHome
		rules.Write = []string{command.Dir, c.toolsHome}
	}
	variables := homeVariables(home, temporary)
	if c.goCaches != nil {
		variables = append(variables, "GOCACHE="+c.goCaches[0], "GOMODCACHE="+c.goCaches[1])
		rules.Write = append(rules.Write, c.goCaches...)
	}
	command.Env = append(variables, command.Env...) // The last value of a name counts.
	if c.runtime == api.Java {
		const name = "JAVA_TOOL_OPTIONS="
		var stated string
		for _, variable := range command.Env {
			if value, found := strings.CutPrefix(variable, name); found {
				stated = value
			}
		}
		command.Env = append(command.Env, name+confine.JavaOptions(stated, home, temporary))
	}
	return c.policy.Start(command, rules)
}

// isStandard reports whether a build runs the runtime's own builder, with no settings but the server's.
func isStandard(build driver.Build, job recipe.Job) bool {
	container := build.Environment.Spec.Builder.Container
	return (job.Command == "" || job.Command == driver.BuiltinCommand) && (container == nil || len(container.Env) == 0) &&
		len(build.Package.Spec.BuildDefaults)+len(build.Variables.Plain)+len(build.Variables.Logins) == 0
}

// findGoCaches returns nil if there is no go command, or it has no caches.
func findGoCaches() []string {
	command := exec.Command("go", "env", "GOCACHE", "GOMODCACHE")
	command.Dir = "/"
	output, _ := command.Output()
	caches := strings.Split(strings.TrimSpace(string(output)), "\n")
	for _, cache := range caches {
		if len(caches) != 2 || !filepath.IsAbs(cache) || os.MkdirAll(cache, 0o755) != nil {
			return nil
		}
	}
	return caches
}

// refusalWatcher notes whether a build's output tells of a refused access.
type refusalWatcher struct {
	io.Writer
	refused atomic.Bool
}

func (w *refusalWatcher) Write(output []byte) (int, error) {
	if confine.ShowsRefusal(string(output)) {
		w.refused.Store(true)
	}
	return w.Writer.Write(output)
}
