package dump

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/cmdutil"
)

const standardStream = "-"

func (c *common) takeFile(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("unexpected argument %q after the file %q", args[1], args[0])
	case len(args) == 1 && cmd.Flags().Changed("file"):
		return fmt.Errorf("unexpected argument %q beside --file %s", args[0], c.file)
	case len(args) == 1:
		c.file = args[0]
	}
	if c.file == "" {
		return errors.New(`name a file, or "-", by position or with --file`)
	}
	return nil
}

func (c *common) fileName(stream string) string {
	if c.file == standardStream {
		return stream
	}
	return c.file
}

// isStream reports whether the file is a pipe or a device. It must not be replaced, and may be standard output.
func (c *common) isStream() bool {
	info, err := os.Stat(c.file)
	return c.file == standardStream || err == nil && !info.Mode().IsRegular()
}

// save makes the file appear only once write has filled it, and readable by its owner alone.
func (c *common) save(write func(io.Writer) error) error {
	if c.file == standardStream && c.IO.OutTerminal {
		return cmdutil.Usagef("a dump is not for a terminal: redirect the output, or name a file")
	} else if c.file == standardStream {
		return write(c.IO.Out)
	}
	if c.isStream() {
		return writeInPlace(c.file, write)
	}
	path := c.file
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return atomicfile.Write(path, func(file *os.File) error { return write(file) })
}

func writeInPlace(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// load reads and checks a whole dump, in whichever format it is.
func (c *common) load(ctx context.Context) (s *snapshot.Snapshot, err error) {
	in := c.IO.In
	if c.file != standardStream {
		file, err := os.Open(c.file)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	} else if c.IO.InTerminal {
		return nil, cmdutil.Usagef("a dump cannot be typed: pipe one in, or name a file")
	}
	err = c.IO.DetailedStep("Checking the dump", func(progress snapshot.Progress) (err error) {
		reading, stop := context.WithCancel(ctx)
		defer stop()
		s, err = read(interruptible(reading, in), &c.spool, progress)
		return err
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", c.fileName("standard input"), err)
	}
	return s, nil
}

// interruptible ends with ctx, which a read from a silent pipe would not.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, in)
		writer.CloseWithError(err)
	}()
	return reader
}

func read(in io.Reader, spool *snapshot.Spool, progress snapshot.Progress) (*snapshot.Snapshot, error) {
	buffered := bufio.NewReaderSize(in, 256<<10)
	switch first, err := buffered.Peek(len(snapshot.Magic)); {
	case len(first) == 0 && errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case len(first) == 0:
		return nil, err
	case string(first) == snapshot.Magic:
		return snapshot.Read(buffered, spool, progress)
	}
	document, err := legacy.Read(buffered, spool)
	if err != nil {
		return nil, err
	}
	return legacy.Convert(document, spool)
}
