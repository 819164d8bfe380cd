package local

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// startReport is the one thing that a server tells the command that started it.
type startReport struct {
	Error string `json:"error,omitempty"`
}

// These are where a server finds exec.Cmd.ExtraFiles.
const (
	reportFD    = 3
	firstPortFD = 4
)

// programID tells builds apart by content: "go run" gives one build many paths and times.
func programID() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer program.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(sum, program)
	return fmt.Sprintf("%x-%d", sum.Sum32(), size), err
}

// start runs this program as a server that outlives it and its terminal, and returns once that serves.
func (e embedded) start(ctx context.Context, wanted launch, given ports) error {
	log, err := os.OpenFile(e.logFile(), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	logged, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	process, reports, err := e.spawn(wanted, log, given)
	if err != nil {
		return err
	}
	defer reports.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Process.Kill() })()
	var report startReport
	silent := json.NewDecoder(reports).Decode(&report) != nil
	if !silent && report.Error == "" {
		return process.Process.Release()
	}
	_ = process.Wait() // Its state says how it ended, and an exit code of 0 is as wrong as any.
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case silent:
		output, _ := io.ReadAll(io.NewSectionReader(log, logged, 4<<10))
		return fmt.Errorf("the server ended as it started: %s\n%s", process.ProcessState, strings.TrimSpace(string(output)))
	}
	return fmt.Errorf("the server cannot start: %s", report.Error)
}

func (e embedded) spawn(wanted launch, log *os.File, given ports) (process *exec.Cmd, reports *os.File, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	input, err := json.Marshal(wanted)
	if err != nil {
		return nil, nil, err
	}
	reports, reporter, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer reporter.Close()
	process = exec.Command(program, ServerCommand, string(Embedded), e.dir)
	process.Dir, process.Stdin, process.Stdout, process.Stderr = e.dir, bytes.NewReader(input), log, log
	process.ExtraFiles = append([]*os.File{reporter}, given...)
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := process.Start(); err != nil {
		reports.Close()
		return nil, nil, err
	}
	return process, reports, nil
}
