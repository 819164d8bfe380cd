package specdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/pkg/server/api"
)

// Edit gathers changes to spec files, and writes them if all could be made. What it does not
// change keeps its order, its spelling and its comments.
type Edit struct {
	files map[string][]*yaml.Node
	err   error
}

// Append adds an object or an upload to a file, which need not exist.
func (e *Edit) Append(file string, value any) {
	document, err := toDocument(value)
	e.err = cmp.Or(e.err, err)
	if err == nil {
		document.Content[0].Line = 0 // So no Source matches it.
		documents := e.open(file)
		e.files[file] = append(documents, document)
	}
}

// Remove takes a document out of its file.
func (e *Edit) Remove(source Source) {
	documents := e.open(source.File)
	e.files[source.File] = slices.DeleteFunc(documents, source.begins)
}

// Replace makes a document state another object.
func (e *Edit) Replace(document *Document, changed api.Object) {
	var versions [2]*yaml.Node
	for i, obj := range []api.Object{document.Object, changed} {
		version, err := toDocument(document.AsWritten(obj))
		versions[i], e.err = version, cmp.Or(e.err, err)
	}
	documents := e.open(document.File)
	if i := slices.IndexFunc(documents, document.begins); i < 0 {
		e.err = cmp.Or(e.err, fmt.Errorf("%s has changed meanwhile; try again", document.File))
	} else if e.err == nil {
		patch(documents[i].Content[0], versions[0].Content[0], versions[1].Content[0])
	}
}

// AsWritten is a copy of an object, without its namespace if the document names none.
func (d *Document) AsWritten(obj api.Object) api.Object {
	obj = obj.DeepCopyObject().(api.Object)
	if d.Roaming {
		obj.SetNamespace("")
	}
	return obj
}

func (s Source) begins(document *yaml.Node) bool {
	return document.Content[0].Line == s.lines[""]
}

func (e *Edit) open(file string) (documents []*yaml.Node) {
	if documents, opened := e.files[file]; opened {
		return documents
	}
	if e.files == nil {
		e.files = map[string][]*yaml.Node{}
	}
	text, err := readFile(file)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
		var document yaml.Node
		if err = decoder.Decode(&document); err == nil {
			documents = append(documents, &document)
		}
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		e.err = cmp.Or(e.err, fmt.Errorf("%s: %w", file, err))
	}
	e.files[file] = documents
	return documents
}

// Write saves the files, each in one step.
func (e *Edit) Write() error {
	if e.err != nil {
		return e.err
	}
	texts := map[string][]byte{}
	for file, documents := range e.files {
		if len(documents) == 0 {
			texts[file] = nil
			continue
		}
		text, err := encode(documents)
		// A change can take away the anchor that an alias stands for.
		r := newReader(Options{})
		r.parse(file, text)
		if err := cmp.Or(err, r.problems.Err()); err != nil {
			return fmt.Errorf("%s cannot be rewritten safely, so edit it by hand: %w", file, err)
		}
		texts[file] = text
	}
	for _, file := range slices.Sorted(maps.Keys(texts)) {
		if err := replaceFile(file, texts[file]); err != nil {
			return err
		}
	}
	return nil
}

func replaceFile(file string, text []byte) error {
	if len(text) == 0 {
		return os.Remove(file)
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	return atomicfile.WriteBytes(file, text, renameio.WithPermissions(0o644), renameio.WithExistingPermissions())
}
