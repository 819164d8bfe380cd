package term

import (
	"fmt"
	"io"
)

// Styled is text that the printing methods of Streams colour, where there are colours.
type Styled struct{ text, code string }

func (s Styled) String() string { return s.text }

// Bold marks what the reader should take away, such as a command to type.
func Bold(text string) Styled { return Styled{text, "1"} }

// Dim marks what the reader can skip.
func Dim(text string) Styled { return Styled{text, "2"} }

// Red marks a failure.
func Red(text string) Styled { return Styled{text, "31"} }

// Green marks a success.
func Green(text string) Styled { return Styled{text, "32"} }

// Yellow marks a warning.
func Yellow(text string) Styled { return Styled{text, "33"} }

func sprintf(colour bool, format string, args []any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = argument{arg, colour}
	}
	return fmt.Sprintf(format, safe...)
}

type argument struct {
	value  any
	colour bool
}

func (a argument) Format(out fmt.State, verb rune) {
	text := Safe(fmt.Sprintf(fmt.FormatString(out, verb), a.value))
	if styled, ok := a.value.(Styled); ok && a.colour {
		text = "\x1b[" + styled.code + "m" + text + "\x1b[0m"
	}
	_, _ = io.WriteString(out, text)
}
