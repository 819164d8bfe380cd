package dev

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/filewatch"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// indent lines up further lines under a message's first.
const indent = "           "

// session is one run of "fission dev".
type session struct {
	*cmdutil.Factory
	// load is as filewatch.Loop wants it.
	load   func(context.Context) (*specdir.Directory, error)
	reach  plan.Options
	router project.Router
	// app is nil for a project with specs.
	app *project.App
	// began is by the cluster's clock, as the times of log lines are.
	began time.Time

	interactive     bool
	quit            context.CancelFunc
	restoreTerminal func()
	again           chan struct{}
	tasks           sync.WaitGroup
	// refusal is set if the session has ended because its token no longer works. Read it once the tasks have ended.
	refusal error

	// followed and warned belong to the deployment that is under way, and chosen to the keyboard.
	followed map[api.Key]bool
	warned   map[specdir.Problem]bool
	chosen   int
	// debugPorts belongs to that deployment too. It is nil without --debug.
	debugPorts map[api.Key]*debugPort
	// chosenDebugPort is 0 for the debugger's usual port, or the next that is free.
	chosenDebugPort int

	attempt atomic.Pointer[attempt]

	mu     sync.Mutex
	served []endpoint
}

func (s *session) run(ctx context.Context) error {
	ctx, s.quit = signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT)
	defer s.tasks.Wait()
	defer s.quit()
	s.again, s.followed, s.restoreTerminal = make(chan struct{}, 1), map[api.Key]bool{}, func() {}
	if s.interactive = s.IO.InTerminal && s.IO.OutTerminal; s.interactive {
		keyboard, err := openKeyboard(ctx, s.IO.In.(*os.File))
		if err != nil {
			return err
		}
		defer keyboard.restore()
		s.restoreTerminal = keyboard.restore
		s.spawn(func() { s.handleKeys(ctx, keyboard.keys) })
	}
	s.spawn(func() { s.followRequests(ctx) })
	return filewatch.Loop{
		Load: func() (*specdir.Directory, error) {
			s.spawn(func() { s.Author.Prepare(ctx) })
			directory, err := s.load(ctx)
			if err != nil {
				return directory, err
			}
			return directory, addEnvFile(directory)
		},
		Deploy: func(latest context.Context, save filewatch.Save) {
			defer s.restoreOnPanic()
			s.IO.NextRound()
			s.deploy(ctx, latest, save)
		},
		Again:   s.again,
		Outputs: []io.Writer{s.IO.Out, s.IO.Err},
	}.Run(ctx)
}

// spawn runs a task that ends with the session's context.
func (s *session) spawn(task func()) {
	s.tasks.Go(func() {
		defer s.restoreOnPanic()
		task()
	})
}

func (s *session) restoreOnPanic() {
	if cause := recover(); cause != nil {
		s.restoreTerminal()
		panic(cause)
	}
}

func (s *session) deployAgain() {
	select {
	case s.again <- struct{}{}:
	default:
	}
}

func (s *session) clock() term.Styled { return term.Dim(s.Now().Format(time.TimeOnly)) }

func (s *session) say(format string, args ...any) {
	s.IO.Linef("%s "+format, append([]any{s.clock()}, args...)...)
}

func (s *session) fail(what string, err error) {
	cause := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n"+indent)
	s.IO.Errorf("%s %s\n%s%s", s.clock(), term.Red("✗ "+what), indent, cause)
}
