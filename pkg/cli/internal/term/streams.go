// Package term writes results to standard output and all else to standard error, each in the
// way that suits a terminal or a pipe.
package term

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/briandowns/spinner"
	"golang.org/x/term"
)

// Streams are the standard streams of one run. Its printing methods pass their arguments
// through Safe, and may be called from any goroutine.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer

	InTerminal, OutTerminal, ErrTerminal bool
	// Colour says whether a terminal gets colours.
	Colour bool
	// Verbosity is 0 for results, warnings and errors alone, 1 to add progress, and 2 to add detail.
	Verbosity int

	// mu keeps lines whole, and guards what follows.
	mu       sync.Mutex
	spinning *spinner.Spinner
	animate  bool
	lost     error
	// These hold the warnings of this round and of the one before. They are nil until NextRound.
	warned, warnedBefore map[string]bool
}

// New finds out which of the streams are terminals.
func New(in io.Reader, out, err io.Writer) *Streams {
	capable := os.Getenv("TERM") != "dumb"
	return &Streams{
		In: in, Out: out, Err: err,
		InTerminal: isTerminal(in), OutTerminal: isTerminal(out), ErrTerminal: isTerminal(err),
		Colour:    capable && os.Getenv("NO_COLOR") == "",
		Verbosity: 1,
		animate:   capable && isTerminal(err),
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Linef prints a line of the result.
func (s *Streams) Linef(format string, args ...any) {
	s.result(sprintf(s.Colour && s.OutTerminal, format, args) + "\n")
}

// Errorf prints a line to standard error, however quiet the run is.
func (s *Streams) Errorf(format string, args ...any) {
	_ = s.write(s.Err, sprintf(s.Colour && s.ErrTerminal, format, args)+"\n")
}

// Notef prints a line of progress or advice.
func (s *Streams) Notef(format string, args ...any) {
	if s.Verbosity >= 1 {
		s.Errorf(format, args...)
	}
}

// Debugf prints a line of detail for those who asked for it.
func (s *Streams) Debugf(format string, args ...any) {
	if s.Verbosity >= 2 {
		s.Errorf("%s", Dim(fmt.Sprintf(format, args...)))
	}
}

// Warnf prints a warning.
func (s *Streams) Warnf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !s.repeats(text) {
		s.Errorf("%s %s", Yellow("Warning:"), text)
	}
}

// NextRound is for a command that does its work again and again. A warning that the last round had is left out.
func (s *Streams) NextRound() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnedBefore, s.warned = s.warned, map[string]bool{}
}

func (s *Streams) repeats(warning string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.warned != nil {
		s.warned[warning] = true
	}
	return s.warnedBefore[warning]
}

// Lost is why some of the result could not be printed, as on a full disk, or nil.
func (s *Streams) Lost() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lost
}

func (s *Streams) result(text string) {
	if err := s.write(s.Out, text); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lost = err
	}
}

// write puts text above the spinner, if there is one.
func (s *Streams) write(to io.Writer, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spinning != nil {
		s.spinning.Lock()
		defer s.spinning.Unlock()
		fmt.Fprint(s.Err, clearLine)
	}
	_, err := io.WriteString(to, text)
	return err
}

// Confirm returns nil if the user agrees. Without a terminal it asks nothing, and names
// the flag that answers.
func (s *Streams) Confirm(ctx context.Context, question, flag string) error {
	if !s.InTerminal || !s.ErrTerminal {
		return fmt.Errorf("%s\nThere is no terminal to ask on. To say yes, add %s", question, flag)
	}
	_ = s.write(s.Err, Safe(question)+" [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(s.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return fmt.Errorf("nothing was changed, as the answer was %q", answer)
		}
		return nil
	}
}
