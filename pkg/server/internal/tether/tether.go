// Package tether runs commands that leave no process behind.
package tether

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// watch leads the command's process group. Its input closes when this process ends, even by
// SIGKILL, and it then takes the group with it. It ignores what scripts send to their group.
const watch = `trap '' HUP INT TERM; read -r _; kill -KILL 0`

// escapeePatience bounds the wait for a pipe that a process outside the group holds open.
const escapeePatience = 3 * time.Second

// Run runs a command, and then ends all that it started. They also end with ctx, with this
// process, and when a write to output fails. Output gets the command's standard output, and
// its standard error too unless that is set.
func Run(ctx context.Context, command *exec.Cmd, output io.Writer) error {
	leader := exec.Command("/bin/sh", "-c", watch)
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil {
		return err
	}
	if err := leader.Start(); err != nil {
		return fmt.Errorf("running commands needs /bin/sh: %w", err)
	}
	// The group's number cannot be reused until its leader has been waited for.
	kill := func() { _ = syscall.Kill(-leader.Process.Pid, syscall.SIGKILL) }
	defer func() {
		kill()
		_ = leader.Wait()
	}()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	reader, err := start(command)
	if err != nil {
		return err
	}
	defer reader.Close()
	return finish(ctx, command, kill, reader, output)
}

// start makes the pipe itself, as Wait would otherwise wait for every child that inherited it.
func start(command *exec.Cmd) (output *os.File, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	command.Stdout, command.WaitDelay = writer, escapeePatience
	if command.Stderr == nil {
		command.Stderr = writer
	}
	if err := command.Start(); err != nil {
		reader.Close()
		return nil, err
	}
	return reader, nil
}

func finish(ctx context.Context, command *exec.Cmd, kill func(), reader *os.File, output io.Writer) error {
	stop := func() {
		kill()
		_ = command.Process.Kill() // It may have left the group.
	}
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(output, reader)
		if err != nil {
			stop()
		}
		copied <- err
	}()
	defer context.AfterFunc(ctx, stop)()
	err := command.Wait()
	kill()
	_ = reader.SetReadDeadline(time.Now().Add(escapeePatience))
	switch copyErr := <-copied; {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case copyErr != nil && !errors.Is(copyErr, os.ErrDeadlineExceeded):
		return copyErr
	case errors.Is(err, exec.ErrWaitDelay):
		return nil
	}
	return err
}
