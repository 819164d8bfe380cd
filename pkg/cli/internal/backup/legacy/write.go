package legacy

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// archiveHead begins an archive in the list "archives", which the original tpr2crd lacked.
// The content follows it as base64 strings, short enough to be read one at a time.
type archiveHead struct {
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

const pieceBytes = 192 << 10

// Write streams a document in the format of the old tool for its release.
func Write(ctx context.Context, to io.Writer, d *Document, progress snapshot.Progress) error {
	w := &writer{out: bufio.NewWriter(to), separator: "{"}
	for _, list := range slices.Concat(lists, laterLists) {
		objects := d.Objects[list.kind]
		if len(objects) > 0 || slices.Contains(lists, list) && (!d.V01 || list.kind != api.KindPackage) {
			w.member(list.key, append([]json.RawMessage{}, objects...))
		}
	}
	if d.V01 {
		w.member("namechanges", rename(d).changes())
	} else if d.Release != "" {
		w.member("release", d.Release)
	}
	if len(d.Fetched) > 0 {
		w.archives(ctx, d.Fetched, progress)
	}
	fmt.Fprint(w.out, "\n}")
	return errors.Join(w.err, w.out.Flush())
}

// writer keeps its first error, as its bufio.Writer does.
type writer struct {
	out       *bufio.Writer
	separator string
	err       error
}

const indent = "    "

func (w *writer) value(prefix string, value any) {
	if w.err != nil {
		return
	}
	var text []byte
	if text, w.err = json.MarshalIndent(value, prefix, indent); w.err == nil {
		_, w.err = w.out.Write(text)
	}
}

func (w *writer) key(key string) {
	fmt.Fprintf(w.out, "%s\n%s%q: ", w.separator, indent, key)
	w.separator = ","
}

func (w *writer) member(key string, value any) {
	w.key(key)
	w.value(indent, value)
}

func (w *writer) element(value any) {
	fmt.Fprint(w.out, w.separator+"\n"+indent+indent)
	w.separator = ","
	w.value(indent+indent, value)
}

func (w *writer) archives(ctx context.Context, fetched map[string]Fetched, progress snapshot.Progress) {
	w.key("archives")
	w.separator = "["
	for i, url := range slices.Sorted(maps.Keys(fetched)) {
		progress("archive %d of %d", i+1, len(fetched))
		w.element(archiveHead{url, fetched[url].SHA256, fetched[url].Size})
		if err := w.content(ctx, fetched[url].Content); err != nil {
			w.err = err
		}
	}
	fmt.Fprint(w.out, "\n"+indent+"]")
}

func (w *writer) content(ctx context.Context, content snapshot.Content) error {
	reader, err := content.Open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	buffer := make([]byte, pieceBytes)
	for left := content.Size; left > 0 && w.err == nil; left -= pieceBytes {
		piece := buffer[:min(left, pieceBytes)]
		if _, err := io.ReadFull(reader, piece); err != nil {
			return err
		}
		w.element(piece)
	}
	return nil
}
