package legacy

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Read reads a whole dump of tpr2crd or of v0.1. The archives' content, if it has any, goes to spool.
func Read(from io.Reader, spool *snapshot.Spool) (*Document, error) {
	input := &io.LimitedReader{
		R: transform.NewReader(from, unicode.BOMOverride(transform.Nop)), N: snapshot.MaxObjectBytes,
	}
	r := &reader{input: input, json: json.NewDecoder(input), spool: spool, document: NewDocument()}
	r.document.Old = true
	if opening, err := r.json.Token(); err != nil || opening != json.Delim('{') {
		return nil, snapshot.ErrNoDump
	}
	err := r.members()
	var syntax *json.SyntaxError
	switch {
	case err == nil && (r.document.V01 || r.packages):
		return r.document, nil
	case input.N <= 0:
		return nil, &snapshot.LimitError{What: "an object", Bytes: snapshot.MaxObjectBytes}
	case err == nil || !r.familiar:
		return nil, snapshot.ErrNoDump
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, snapshot.ErrTruncated
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("%w (not JSON after byte %d: %w)", snapshot.ErrAltered, r.json.InputOffset(), err)
	}
	return nil, err
}

type reader struct {
	input    *io.LimitedReader
	json     *json.Decoder
	spool    *snapshot.Spool
	document *Document
	familiar bool // A list of a dump has been seen.
	packages bool
	count    int
	bytes    int64
}

// decode reads the next value, which may have up to MaxObjectBytes.
func (r *reader) decode(into any) error {
	r.input.N = snapshot.MaxObjectBytes
	var shape *json.UnmarshalTypeError
	err := r.json.Decode(into)
	if errors.As(err, &shape) {
		return fmt.Errorf("%w (%w)", snapshot.ErrAltered, err)
	}
	return err
}

// keep reads a value that stays in memory.
func (r *reader) keep(into any) error {
	start := r.json.InputOffset()
	if err := r.decode(into); err != nil {
		return err
	}
	r.count, r.bytes = r.count+1, r.bytes+r.json.InputOffset()-start
	return snapshot.CheckObjects(r.count, r.bytes)
}

func (r *reader) members() error {
	for r.json.More() {
		key, err := r.json.Token()
		if err != nil {
			return err
		}
		if err := r.member(strings.ToLower(fmt.Sprint(key))); err != nil {
			return err
		}
	}
	if _, err := r.json.Token(); err != nil {
		return err
	}
	if _, err := r.json.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w (more data follows the dump)", snapshot.ErrAltered)
	}
	return nil
}

func (r *reader) member(key string) error {
	known := slices.Concat(lists, laterLists)
	if at := slices.IndexFunc(known, func(l list) bool { return l.key == key }); at >= 0 {
		r.packages = r.packages || known[at].kind == api.KindPackage
		return r.array(key, func() error { return r.object(known[at].kind) })
	}
	switch key {
	case "namechanges":
		r.familiar, r.document.V01 = true, true
		return r.keep(&r.document.NameChanges)
	case "release":
		return r.keep(&r.document.Release)
	case "archives":
		return r.array(key, r.archive)
	}
	r.document.Warnings = append(r.document.Warnings, fmt.Sprintf("the dump's key %q is unknown, and was not read", key))
	return r.keep(new(json.RawMessage))
}

// array calls element until an array ends. A null is an empty one.
func (r *reader) array(key string, element func() error) error {
	opening, err := r.json.Token()
	if opening != nil && opening != json.Delim('[') {
		return fmt.Errorf("%w (%q is not a list)", snapshot.ErrAltered, key)
	}
	r.familiar = true
	if opening == nil {
		return err
	}
	for r.json.More() {
		if err := element(); err != nil {
			return err
		}
	}
	_, err = r.json.Token()
	return err
}

func (r *reader) object(kind api.Kind) error {
	var raw json.RawMessage
	err := r.keep(&raw)
	r.document.Objects[kind] = append(r.document.Objects[kind], raw)
	return err
}

// archive reads an archiveHead and the pieces that follow it.
func (r *reader) archive() error {
	var head archiveHead
	if err := r.keep(&head); err != nil {
		return err
	}
	if err := r.spool.CheckSize(head.Size); err != nil {
		return err
	}
	id, content, err := r.spool.Add(io.LimitReader(&pieces{reader: r}, head.Size))
	if err != nil {
		return err
	}
	if id != head.SHA256 {
		return fmt.Errorf("%w (the archive %q has the SHA-256 %s)", snapshot.ErrAltered, head.SHA256, id)
	}
	r.document.Fetched[head.URL] = Fetched{id, content}
	return nil
}

// pieces reads consecutive base64 strings as one stream.
type pieces struct {
	reader *reader
	rest   []byte
}

func (p *pieces) Read(into []byte) (int, error) {
	if len(p.rest) == 0 {
		if err := p.reader.decode(&p.rest); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if errors.As(err, new(base64.CorruptInputError)) {
			return 0, fmt.Errorf("%w (%w)", snapshot.ErrAltered, err)
		} else if err != nil {
			return 0, err
		}
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}
