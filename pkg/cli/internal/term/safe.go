package term

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*m`) })

// Safe makes text unable to control a terminal. It drops colours, and shows other control
// characters than newline and tab as symbols.
func Safe(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colourCode().ReplaceAllString(text, "")
	}
	return strings.Map(visible, strings.ReplaceAll(text, "\r\n", "\n"))
}

// OneLine is Safe for text that must stay on its line, such as a table's cell.
func OneLine(text string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(strings.TrimRight(Safe(text), "\n"))
}

func visible(r rune) rune {
	switch {
	case r == '\n' || r == '\t' || !unicode.IsControl(r):
		return r
	case r < ' ':
		return '␀' + r
	}
	return unicode.ReplacementChar
}

// Text prints a line that is not ours: to a pipe as it is, and to a terminal made Safe.
func (s *Streams) Text(line string) {
	if s.OutTerminal {
		line = Safe(line)
	}
	s.result(line + "\n")
}

// Copy streams content that is not ours to standard output. A pipe gets it byte for byte. A
// terminal gets no control characters, and a last newline.
func (s *Streams) Copy(content io.Reader) error {
	if !s.OutTerminal {
		_, err := io.Copy(s.Out, content)
		return err
	}
	out := &lastByte{Writer: s.Out, last: '\n'}
	returns := runes.Predicate(func(r rune) bool { return r == '\r' })
	_, err := io.Copy(out, transform.NewReader(content, transform.Chain(runes.Remove(returns), runes.Map(visible))))
	if out.last != '\n' {
		fmt.Fprintln(s.Out)
	}
	return err
}

type lastByte struct {
	io.Writer
	last byte
}

func (w *lastByte) Write(p []byte) (int, error) {
	if len(p) > 0 {
		w.last = p[len(p)-1]
	}
	return w.Writer.Write(p)
}
