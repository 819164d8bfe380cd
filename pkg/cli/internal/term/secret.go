package term

import (
	"context"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// ReadSecret asks a terminal for one line without showing it, or else reads all of standard input.
func (s *Streams) ReadSecret(ctx context.Context, prompt string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(s.In, 4<<10)) }
	if file, ok := s.In.(*os.File); ok && s.InTerminal {
		descriptor := int(file.Fd())
		state, err := term.GetState(descriptor)
		if err != nil {
			return "", err
		}
		defer func() { // Ctrl-C must not leave the terminal without its echo.
			_ = term.Restore(descriptor, state)
			_ = s.write(s.Err, "\n")
		}()
		_ = s.write(s.Err, Safe(prompt))
		read = func() ([]byte, error) { return term.ReadPassword(descriptor) }
	}
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
	}
}
