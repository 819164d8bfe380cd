package dev

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// keyboard delivers keys as they are pressed, without echo. Output, Ctrl-C and Ctrl-Z work as always.
type keyboard struct {
	keys <-chan byte
	// restore puts the terminal back as it was. It may be called more than once.
	restore func()
}

func openKeyboard(ctx context.Context, terminal *os.File) (*keyboard, error) {
	fd := int(terminal.Fd())
	original, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	direct := *original
	direct.Lflag &^= unix.ICANON | unix.ECHO
	direct.Cc[unix.VMIN], direct.Cc[unix.VTIME] = 1, 0
	if err := unix.IoctlSetTermios(fd, setTermios, &direct); err != nil {
		return nil, err
	}
	// A shell puts its own settings back while a job is suspended.
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	var resuming sync.WaitGroup
	resuming.Go(func() {
		for range resumed {
			_ = unix.IoctlSetTermios(fd, setTermios, &direct)
		}
	})
	restore := sync.OnceFunc(func() {
		signal.Stop(resumed)
		close(resumed)
		resuming.Wait()
		_ = unix.IoctlSetTermios(fd, setTermios, original) // It fails only if the terminal has gone.
	})
	// A second Ctrl-C ends the program at once, so this must not wait for the cleaning up.
	context.AfterFunc(ctx, restore)
	keys := make(chan byte)
	go readKeys(ctx, terminal, keys)
	return &keyboard{keys, restore}, nil
}

// readKeys drops escape sequences, whose letters would pass for keys.
func readKeys(ctx context.Context, terminal *os.File, keys chan<- byte) {
	defer close(keys)
	buffer := make([]byte, 256)
	for {
		count, err := terminal.Read(buffer)
		if err != nil {
			return
		}
		for _, key := range buffer[:count] {
			if key == '\x1b' {
				break
			}
			select {
			case keys <- key:
			case <-ctx.Done():
				return
			}
		}
	}
}
