package pkg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// outage is how long a build is followed without a server. The build itself survives a restart.
const outage = 2 * time.Minute

var (
	// ErrBuildFailed is the failure of a build whose output has been shown.
	ErrBuildFailed = errors.New("build failed")
	errDeleted     = errors.New("was deleted or replaced during its build")
)

// Await is FollowBuild for a package that is being built, unless the user does not want to wait.
func (c *Code) Await(ctx context.Context, f *command.Factory, p *api.Package) error {
	if !p.Status.BuildStatus.InProgress() {
		return nil
	}
	if c.NoWait {
		f.IO.Notef("The build goes on. See how it is doing with: fission pkg info %s", p.Name)
		return nil
	}
	return FollowBuild(ctx, f, p)
}

// FollowBuild shows a build's output as it comes, and returns once every router serves its result.
func FollowBuild(ctx context.Context, f *command.Factory, p *api.Package) error {
	build := &follower{factory: f, latest: p}
	err := f.IO.Step("Building", func() error { return build.follow(ctx) })
	if errors.Is(err, ErrBuildFailed) && f.IO.Verbosity < 1 {
		f.IO.Errorf("%s", strings.TrimSpace(build.latest.Status.BuildLog))
	}
	return settle(ctx, f, p, err)
}

// AwaitBuild is FollowBuild without the output.
func AwaitBuild(ctx context.Context, f *command.Factory, p *api.Package) error {
	return settle(ctx, f, p, (&follower{factory: f, latest: p, quiet: true}).follow(ctx))
}

func settle(ctx context.Context, f *command.Factory, p *api.Package, failure error) error {
	if failure != nil {
		return fmt.Errorf("package %q: %w", p.Name, failure)
	}
	// The builder's write does not wait for the routers, and one of ours does.
	client, err := f.Client(ctx)
	if err == nil {
		_, err = api.Of[*api.Package](client).Modify(ctx, p.Namespace, p.Name, func(*api.Package) error { return nil })
	}
	return err
}

type follower struct {
	factory *command.Factory
	latest  *api.Package
	quiet   bool
	shown   string
	heard   time.Time
}

func (b *follower) follow(ctx context.Context) error {
	client, err := b.factory.Client(ctx)
	for b.heard = time.Now(); ; client, err = b.factory.Reconnect(ctx) {
		if err == nil {
			err = b.watch(ctx, client)
		}
		if err == nil || errors.Is(err, ErrBuildFailed) || errors.Is(err, errDeleted) || time.Since(b.heard) > outage {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

func (b *follower) watch(ctx context.Context, client *api.Client) error {
	exists := false
	for change, err := range api.Of[*api.Package](client).Watch(ctx, b.latest.Namespace) {
		switch {
		case err != nil:
			if exists {
				b.heard = time.Now()
			}
			return err
		case change.Type == watch.Bookmark && !exists:
			return errDeleted
		case change.Type == watch.Bookmark || change.Object.Name != b.latest.Name:
			continue
		case change.Type == watch.Deleted:
			return errDeleted
		}
		exists, b.latest = true, change.Object
		b.show(b.latest.Status.BuildLog)
		if b.latest.Status.BuildStatus == api.BuildFailed {
			return ErrBuildFailed
		} else if !b.latest.Status.BuildStatus.InProgress() {
			break
		}
	}
	return nil
}

// show prints what is new. A log that does not go on from the last is that of a new attempt.
func (b *follower) show(log string) {
	if b.quiet {
		return
	}
	for line := range strings.Lines(strings.TrimPrefix(log, b.shown)) {
		b.factory.IO.Notef("%s %s", term.Dim("│"), strings.TrimRight(line, "\r\n"))
	}
	b.shown = log
}

func rebuild(f *command.Factory) *cobra.Command {
	var name string
	var code Code
	cmd := &cobra.Command{
		Use:     "rebuild NAME",
		Short:   "Build a package's source again",
		Example: "fission pkg rebuild api",
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := command.Modify(cmd.Context(), f, name, askForBuild)
			if err != nil {
				return err
			}
			f.IO.Linef("Retrying build for pkg %s.", name)
			return code.Await(cmd.Context(), f, p)
		},
	}
	f.Existing(cmd, api.KindPackage, &name)
	cmd.Flags().BoolVar(&code.NoWait, "no-wait", false, "Do not wait for the build")
	return cmd
}

func askForBuild(p *api.Package) error {
	if p.Spec.Source.Empty() {
		return fmt.Errorf("package %q has no source to build\nGive it some with: fission pkg update %[1]s --src FOLDER", p.Name)
	}
	if !p.Status.BuildStatus.InProgress() {
		p.Status.BuildStatus, p.Status.BuildLog = api.BuildPending, ""
	}
	return nil
}
