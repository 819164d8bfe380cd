package procgroup

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// outputGrace bounds the wait for a pipe that a process outside the group holds open.
	outputGrace = 3 * time.Second
	// scriptDescriptors, 3 to 9, are those that shell scripts redirect. The lifeline comes after them.
	scriptDescriptors = 7
)

// Run runs a command, and then ends all that it started. They also end with ctx, and when
// a write of their output fails. With a nil stderr, that output goes to stdout too.
func (l *Ledger) Run(ctx context.Context, command *exec.Cmd, stdout, stderr io.Writer) error {
	return l.RunAndTell(ctx, command, stdout, stderr, nil)
}

// RunAndTell is Run, and gives the command's PID to started unless that is nil.
func (l *Ledger) RunAndTell(
	ctx context.Context, command *exec.Cmd, stdout, stderr io.Writer, started func(pid int),
) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	output := outputs{failed: stop}
	command.Stdout = output.pipeTo(stdout)
	command.Stderr = command.Stdout
	if stderr != nil {
		command.Stderr = output.pipeTo(stderr)
	}
	err := output.err
	if err == nil {
		err = l.runGroup(running, command, started)
	}
	switch copyErr := output.finish(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case copyErr != nil && !errors.Is(copyErr, os.ErrDeadlineExceeded):
		return copyErr
	case errors.Is(err, exec.ErrWaitDelay):
		return nil
	}
	return err
}

func (l *Ledger) runGroup(ctx context.Context, command *exec.Cmd, started func(pid int)) error {
	command.ExtraFiles, command.WaitDelay = make([]*os.File, scriptDescriptors), outputGrace
	group, err := l.Start(command)
	if err != nil {
		return err
	}
	defer group.Kill()
	defer context.AfterFunc(ctx, group.Kill)()
	if started != nil {
		started(command.Process.Pid)
	}
	return command.Wait()
}

// outputs replaces the pipes of os/exec, whose Wait would wait for every child that inherited one.
type outputs struct {
	failed           func()
	err              error
	readers, writers []*os.File
	copies           errgroup.Group
}

func (o *outputs) pipeTo(destination io.Writer) *os.File {
	reader, writer, err := os.Pipe()
	if err != nil {
		o.err = err
		return nil
	}
	o.readers, o.writers = append(o.readers, reader), append(o.writers, writer)
	o.copies.Go(func() error {
		defer reader.Close()
		_, err := io.Copy(destination, reader)
		if err != nil {
			o.failed()
		}
		return err
	})
	return writer
}

func (o *outputs) finish() error {
	for i, writer := range o.writers {
		writer.Close()
		_ = o.readers[i].SetReadDeadline(time.Now().Add(outputGrace))
	}
	return o.copies.Wait()
}
