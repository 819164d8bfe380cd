// Package textfile reads text as editors and shells save it.
package textfile

import (
	"bytes"
	"os"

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
