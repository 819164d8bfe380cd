// Package textfile reads text as editors and shells save it.
package textfile

import (
	"bytes"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text as UTF-8 with plain newlines. A byte order mark may say that the
// file is UTF-8 or UTF-16.
func Read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	// Files that were joined have a mark where each began.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

// EncodingError is text in an encoding that Read cannot tell for certain.
type EncodingError struct {
	File string
	// Line is the first that shows the encoding.
	Line int
	// Advice names the likely encoding, and says what to do.
	Advice string
}

func (e *EncodingError) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Advice) }

// ReadUTF8 is Read for a file whose text must be right. It fails with an EncodingError unless that is UTF-8.
func ReadUTF8(path string) ([]byte, error) {
	return readChecked(path, func([]byte) bool { return true })
}

// ReadPatterns is ReadUTF8 for an ignore file, whose comments may be in any encoding.
func ReadPatterns(path string) ([]byte, error) {
	return readChecked(path, func(line []byte) bool { return line[0] != '#' })
}

func readChecked(path string, matters func(line []byte) bool) ([]byte, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case !matters(line):
		case bytes.IndexByte(line, 0) >= 0:
			return nil, &EncodingError{path, number,
				"this line has a zero byte, as UTF-16 without a byte order mark has; save the file as UTF-8"}
		case !utf8.Valid(line):
			return nil, &EncodingError{path, number,
				"this line is not UTF-8, but probably Windows-1252 or Latin-1; save the file as UTF-8"}
		}
	}
	return text, nil
}
