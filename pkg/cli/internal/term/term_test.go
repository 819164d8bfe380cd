package term

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"github.com/creack/pty"
)

func FuzzNoTextControlsATerminal(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b[31mred\x1b[0m", "\x1b]0;title\a", "a\rb\r\n",
		"\u009b2J", "\x9b2J", "\x1b\x1b[0m[2J", "é\x7f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var out strings.Builder
		s := &Streams{Out: &out, Err: &out, OutTerminal: true, ErrTerminal: true, Verbosity: 2}
		s.Linef("%s %v %s", text, errors.New(text), Bold(text))
		s.Warnf("%s", text)
		s.Text(text)
		s.Table([]string{"A"}, [][]string{{text}})
		if err := s.Copy(iotest.OneByteReader(strings.NewReader(text))); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsFunc(out.String(), func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q came out as %q", text, out.String())
		}
	})
}

func TestAPipeGetsContentAsItIs(t *testing.T) {
	const content = "\x1b[31m\xff\r\x00no newline"
	var out strings.Builder
	if err := New(nil, &out, io.Discard).Copy(strings.NewReader(content)); err != nil || out.String() != content {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestATableKeepsEachRowOnItsLine(t *testing.T) {
	var out strings.Builder
	New(nil, &out, io.Discard).Table([]string{"NAME", "NOTE", "LAST"},
		[][]string{{"é", "two\nlines", ""}, {"longer", "", "x"}})
	if want := "NAME    NOTE       LAST\né       two lines\nlonger             x\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestOnlyATerminalThatWantsColoursGetsThem(t *testing.T) {
	for _, c := range []struct {
		term, noColor string
		want          string
	}{{"xterm", "", "\x1b[32m✓\x1b[0m Working\r\n"}, {"xterm", "1", "✓ Working\r\n"},
		{"dumb", "", "• Working ...\r\n✓ Working\r\n"}} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		screen, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		shown := make(chan string)
		go func() {
			text, _ := io.ReadAll(screen) // It ends in an error, once the terminal is closed.
			shown <- string(text)
		}()
		_ = New(nil, io.Discard, terminal).Step("Working", func() error { return nil })
		terminal.Close()
		if got := <-shown; !strings.HasSuffix(got, c.want) || c.term == "dumb" && got != c.want {
			t.Errorf("TERM=%s NO_COLOR=%s: got %q, want it to end in %q", c.term, c.noColor, got, c.want)
		}
		screen.Close()
	}
}

func TestConfirmTakesOnlyAYesAtATerminal(t *testing.T) {
	for _, c := range []struct {
		typed           string
		terminal, agree bool
	}{{"y\n", true, true}, {" YES\r\n", true, true}, {"\n", true, false}, {"", true, false}, {"y\n", false, false}} {
		s := &Streams{In: strings.NewReader(c.typed), Err: io.Discard, InTerminal: c.terminal, ErrTerminal: true}
		if err := s.Confirm(t.Context(), "Sure?", "--yes"); (err == nil) != c.agree {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAWarningIsLeftOutWhileEachRoundHasIt(t *testing.T) {
	var out strings.Builder
	s := &Streams{Err: &out}
	for _, warning := range []string{"a", "a", "a", "b", "a"} {
		s.NextRound()
		s.Warnf("%s", warning)
	}
	if want := "Warning: a\nWarning: b\nWarning: a\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
