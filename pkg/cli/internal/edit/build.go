package edit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// outage is how long a build is followed without a server. The build itself survives a restart.
const outage = 2 * time.Minute

var (
	// ErrBuildFailed is the failure of a build whose output has been shown.
	ErrBuildFailed   = errors.New("build failed")
	errNoEnvironment = errors.New("is not built until its environment")
	errDeleted       = errors.New("was deleted, or superseded by other code, during its build")
)

// Await is FollowBuild for a package that is being built, unless the user does not want to wait.
func (d Deployer) Await(ctx context.Context, c *Code, p *api.Package) error {
	if p == nil || !p.Status.BuildStatus.InProgress() {
		return nil
	}
	if c.NoWait {
		d.IO.Notef("The build goes on. See how it is doing with: fission pkg info %s", p.Name)
		return nil
	}
	err := FollowBuild(ctx, d.Session, p)
	if errors.Is(err, errNoEnvironment) { // The rollout says what that means for a function.
		d.IO.Notef("%v", err)
		return nil
	}
	return err
}

// FollowBuild shows a build's output as it comes, and returns once it has ended.
func FollowBuild(ctx context.Context, s *session.Session, p *api.Package) error {
	if err := checkEnvironment(ctx, s, p); err != nil {
		return err
	}
	build := &follower{session: s, latest: p}
	err := s.IO.Step("Building", func() error { return build.follow(ctx) })
	if errors.Is(err, ErrBuildFailed) && s.IO.Verbosity < 1 {
		s.IO.Errorf("%s", strings.TrimSpace(build.latest.Status.BuildLog))
	}
	return naming(p, err)
}

// AwaitBuild is FollowBuild without the output.
func AwaitBuild(ctx context.Context, s *session.Session, p *api.Package) error {
	if err := checkEnvironment(ctx, s, p); err != nil {
		return err
	}
	return naming(p, (&follower{session: s, latest: p, quiet: true}).follow(ctx))
}

// checkEnvironment fails for a build that would wait without end. Any other trouble is for the follower to meet.
func checkEnvironment(ctx context.Context, s *session.Session, p *api.Package) error {
	client, err := s.Client(ctx)
	if err == nil {
		_, err = api.Of[*api.Environment](client).Get(ctx, p.Spec.Environment.Namespace, p.Spec.Environment.Name)
	}
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("package %q %w, %q, exists", p.Name, errNoEnvironment, p.Spec.Environment.Name)
	}
	return nil
}

func naming(p *api.Package, failure error) error {
	if failure != nil {
		return fmt.Errorf("package %q: %w", p.Name, failure)
	}
	return nil
}

type follower struct {
	session *session.Session
	latest  *api.Package
	quiet   bool
	shown   string
	heard   time.Time
}

func (b *follower) follow(ctx context.Context) error {
	client, err := b.session.Client(ctx)
	for b.heard = time.Now(); ; client, err = b.session.Reconnect(ctx) {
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
		case change.Type == watch.Deleted, hasOtherSource(change.Object, b.latest):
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

func hasOtherSource(p, followed *api.Package) bool {
	digest := followed.Spec.Source.SHA256()
	return digest != "" && digest != p.Spec.Source.SHA256()
}

// show prints what is new. A log that does not go on from the last is that of a new attempt.
func (b *follower) show(log string) {
	if b.quiet {
		return
	}
	showOutput(b.session, strings.TrimPrefix(log, b.shown))
	b.shown = log
}

func showOutput(s *session.Session, output string) {
	for line := range strings.Lines(output) {
		s.IO.Notef("%s %s", term.Dim("│"), strings.TrimRight(line, "\r\n"))
	}
}
