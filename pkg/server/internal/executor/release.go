package executor

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	// maxUnread bounds the output of a release command that no command has fetched. The function's log has the rest.
	maxUnread = 1 << 20
	// failureTail is how much of that output is in the cause of a failure.
	failureTail    = 2000
	followInterval = 100 * time.Millisecond
)

// releaseOf identifies a source with a release command, so a changed Secret is no release.
// It is "" for any other, and for a pinned revision.
func releaseOf(key driver.Key, from source) string {
	if from.spec.Release == "" || strings.Contains(key.Name, "@") {
		return ""
	}
	return from.digest()
}

// runRelease waits for the command of an attempt that was given up, as two migrations must not run at once.
func (r *reconciliation) runRelease() {
	e, f := r.e, r.f
	if f.attempt.releasing || slices.ContainsFunc(f.tasks, func(t *task) bool { return t.Kind == workload.ReleaseTask }) {
		return
	}
	f.attempt.releasing = true
	ctx, version := f.attempt.ctx, f.find(f.rollout.Candidate.ID)
	command := version.spec.Release
	t := e.startTask(f, version, workload.Task{Kind: workload.ReleaseTask, Process: api.ReleaseProcess}, command)
	e.events.add(f, false, "Releasing", "the release command is running")
	f.release = releaseOutput{unread: []byte("$ " + command + "\n")}
	e.loop.start(ctx, func() error { return e.release(ctx, t, command) }, func(err error) {
		var result rollout.Released
		if err != nil {
			result.Failure = &rollout.Cause{Reason: api.ReasonReleaseFailed, Message: err.Error()}
			if version.spec.Writes == api.RefuseWrites && confine.ShowsRefusal(err.Error()) {
				result.Failure.Message = "its folder is read-only without `--writes keep`, and " + err.Error()
			}
		}
		f.release.endLine()
		f.handleLogged(result, &e.events)
		e.functions.touch(f.key)
	})
}

// release runs the command of a task to its end, off the executor's goroutine.
func (e *Executor) release(attempt context.Context, t *task, command string) error {
	tooLong := fmt.Errorf("it had not ended after %s, which is the limit", api.ReleaseTimeout)
	ctx, cancel := context.WithTimeoutCause(attempt, api.ReleaseTimeout, tooLong)
	defer cancel()
	output := &releaseWriter{e: e, attempt: attempt, function: t.function, tail: procgroup.Tail{Size: failureTail}}
	var code int
	conn, err := e.connect(ctx, t)
	if err == nil {
		code, err = conn.Run(ctx, api.Task{Command: command}, api.TaskStreams{Out: output, Err: output})
	}
	// One that is asked to stop may exit with 0 although it has not finished.
	if err != nil || t.stopping() {
		err = fmt.Errorf("the release command did not finish: %w", t.explain(ctx, err))
	}
	e.finish(t, err == nil)
	switch {
	case err != nil || code == 0:
		return err
	case output.tail.String() == "":
		return fmt.Errorf("the release command exited with code %d", code)
	}
	return fmt.Errorf("the release command exited with code %d:\n%s", code, output.tail.String())
}

type releaseWriter struct {
	e        *Executor
	attempt  context.Context
	function *function
	tail     procgroup.Tail
}

func (w *releaseWriter) Write(output []byte) (int, error) {
	_, _ = w.tail.Write(output)
	return len(output), w.e.loop.do(func() {
		if w.attempt.Err() == nil {
			w.function.release.add(output)
		}
	})
}

// releaseOutput is what a function's release command has printed, until the command that waits for it has fetched it.
type releaseOutput struct{ unread []byte }

func (o *releaseOutput) add(output []byte) {
	o.unread = append(o.unread, output...)
	if excess := len(o.unread) - maxUnread; excess > 0 {
		const notice = "fission: some of the output is left out here; see: fission logs\n"
		o.unread = append([]byte(notice), o.unread[excess+maxUnread/2:]...)
	}
}

func (o *releaseOutput) wholeLines() int { return bytes.LastIndexByte(o.unread, '\n') + 1 }

func (o *releaseOutput) endLine() {
	if o.wholeLines() < len(o.unread) {
		o.add([]byte("\n"))
	}
}

func (o *releaseOutput) take() string {
	end := o.wholeLines()
	lines := string(o.unread[:end])
	o.unread = bytes.Clone(o.unread[end:])
	return lines
}

// followReleases passes on the output of some functions' release commands. Stop returns once all of it so far has been.
func (e *Executor) followReleases(functions []api.Reference, follow func(api.BuildProgress)) (stop func()) {
	if follow == nil {
		return func() {}
	}
	fetch := func() {
		var news []api.BuildProgress
		_ = e.loop.do(func() {
			for _, name := range functions {
				if f := e.functions.byKey[driver.Key(name)]; f != nil && f.release.wholeLines() > 0 {
					news = append(news, api.BuildProgress{Release: name, Output: f.release.take()})
				}
			}
		})
		for _, progress := range news {
			follow(progress)
		}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for last := false; !last; fetch() {
			select {
			case <-time.After(followInterval):
			case <-stopping:
				last = true
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
