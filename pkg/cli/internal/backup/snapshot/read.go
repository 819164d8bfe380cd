package snapshot

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// The ways in which a file can fail to be a dump.
var (
	ErrNoDump    = errors.New("it is not a dump: restore reads what fission dump, tpr2crd dump and upgrade dump write")
	ErrTruncated = errors.New("it is truncated: it ends before the dump does")
	ErrAltered   = errors.New("it was altered or damaged after it was written")
	ErrNewer     = errors.New("it has a newer format")
)

// Read reads a whole dump in one pass and checks it. The archives' content goes to spool.
func Read(from io.Reader, spool *Spool, progress Progress) (*Snapshot, error) {
	unzipped, err := gzip.NewReader(from)
	if err != nil {
		return nil, explain(err)
	}
	r := &reader{unzipped: unzipped, spool: spool, progress: progress}
	for _, step := range []func() error{r.header, r.objects, r.work, r.team, r.archives, r.data, r.state, r.sums, r.end} {
		if err := step(); err != nil {
			return nil, explain(err)
		}
	}
	return r.snapshot, nil
}

// explain reports any error of unknown cause as damage to the file.
func explain(err error) error {
	var (
		limit   *LimitError
		tooMany *TooManyError
		disk    *SpoolError
		file    *fs.PathError
	)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return ErrTruncated
	case errors.Is(err, ErrNoDump), errors.Is(err, ErrNewer),
		errors.As(err, &limit), errors.As(err, &tooMany), errors.As(err, &disk), errors.As(err, &file):
		return err
	}
	return fmt.Errorf("%w (%w)", ErrAltered, err)
}

type reader struct {
	unzipped io.Reader
	tar      *tar.Reader
	spool    *Spool
	progress Progress
	member   *tar.Header
	summed   strings.Builder // What SHA256SUMS must say of the members so far.
	snapshot *Snapshot
}

func (r *reader) next() (err error) {
	r.member, err = r.tar.Next()
	return err
}

func (r *reader) expect(name string) error {
	if r.member.Name != name {
		return fmt.Errorf("found %q in place of %s", r.member.Name, name)
	}
	return nil
}

// slack bounds the header, and the padding with which tar programs end a file.
const slack = 1 << 20

func (r *reader) header() error {
	first := make([]byte, 512)
	// Reading tar's first block apart tells a short file of another kind from a truncated dump.
	n, err := io.ReadFull(r.unzipped, first)
	if !bytes.HasPrefix(first[:n], []byte(headerName)) {
		if _, rest := io.CopyN(io.Discard, r.unzipped, slack); rest == nil || errors.Is(rest, io.EOF) {
			return ErrNoDump
		} else if err == nil {
			err = rest
		}
	}
	if err != nil {
		return err
	}
	r.tar = tar.NewReader(io.MultiReader(bytes.NewReader(first), r.unzipped))
	if err := r.next(); err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(r.tar, slack))
	if err != nil {
		return err
	}
	sum := sha256.Sum256(text)
	r.summed.WriteString(sumLine(sum[:], r.member.Name))
	return r.parseHeader(text)
}

func (r *reader) parseHeader(text []byte) error {
	var head header
	err := json.Unmarshal(text, &head)
	switch {
	case head.Format > Format:
		return fmt.Errorf("%w: fission %q wrote it as format %d, and this program reads up to format %d; use a newer fission",
			ErrNewer, head.WrittenBy, head.Format, Format)
	case err != nil || head.Format < 1 || !slices.Contains([]Origin{Own, Fission, OldFission}, head.Origin):
		return fmt.Errorf("%s names no format and origin", headerName)
	}
	r.snapshot = New(head.Origin)
	r.snapshot.Exposure = head.Exposure
	return r.next()
}

func (r *reader) objects() error {
	if err := errors.Join(r.expect(objectsName), CheckObjects(0, r.member.Size)); err != nil {
		return err
	}
	digest := sha256.New()
	lines := bufio.NewScanner(io.TeeReader(r.tar, digest))
	lines.Buffer(nil, MaxObjectBytes)
	// After a failed read the scanner still yields the part of a line that it has.
	for lines.Scan() && lines.Err() == nil {
		entry, err := parseEntry(lines.Bytes())
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", objectsName, len(r.snapshot.Entries)+1, err)
		}
		r.snapshot.Entries = append(r.snapshot.Entries, entry)
		if err := CheckObjects(len(r.snapshot.Entries), 0); err != nil {
			return err
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return &LimitError{"an object", MaxObjectBytes}
	} else if err != nil {
		return err
	}
	r.summed.WriteString(sumLine(digest.Sum(nil), objectsName))
	return r.next()
}

func parseEntry(line []byte) (*Entry, error) {
	var saved struct {
		Entry
		Object json.RawMessage `json:"object"`
	}
	switch err := json.Unmarshal(line, &saved); {
	case err != nil:
		return nil, err
	case !slices.Contains(api.Kinds(), saved.Kind):
		return nil, fmt.Errorf("unknown kind %q", saved.Kind)
	case saved.LeftOut != "":
		return &saved.Entry, nil
	case saved.Object == nil:
		return nil, errors.New("it has no object")
	}
	entry := Decode(saved.Kind, saved.Object)
	entry.Converted = append(saved.Converted, entry.Converted...)
	if saved.Original != nil {
		entry.Original = saved.Original
	}
	return entry, nil
}

func (r *reader) work() error {
	if err := readRecords(r, queuesName, &r.snapshot.Queues); err != nil {
		return err
	}
	if err := readRecords(r, callsName, &r.snapshot.Calls); err != nil {
		return err
	}
	return readRecords(r, runsName, &r.snapshot.Runs)
}

// archives takes only what the objects name, which bounds the disk space that a file can claim.
func (r *reader) archives() error {
	named := map[string]bool{}
	for _, entry := range r.snapshot.Entries {
		for _, archive := range ArchivesOf(entry.Object) {
			named[archive.SHA256()] = true
		}
	}
	for strings.HasPrefix(r.member.Name, archivePrefix) {
		want := strings.TrimPrefix(r.member.Name, archivePrefix)
		if !named[want] {
			return fmt.Errorf("no object accounts for %q", r.member.Name)
		}
		delete(named, want)
		r.progress("archive %d", len(r.snapshot.Archives)+1)
		if err := r.archive(want); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) archive(want string) error {
	if err := r.spool.CheckSize(r.member.Size); err != nil {
		return err
	}
	id, content, err := r.spool.Add(r.tar)
	if err != nil {
		return err
	}
	if id != want {
		return fmt.Errorf("%q has the SHA-256 %s", r.member.Name, id)
	}
	r.snapshot.Archives[id] = content
	fmt.Fprintf(&r.summed, "%s  %s\n", id, r.member.Name)
	return r.next()
}

func (r *reader) sums() error {
	if err := r.expect(sumsName); err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(r.tar, int64(r.summed.Len())+1))
	if err == nil && string(text) != r.summed.String() {
		err = fmt.Errorf("its content does not match its %s", sumsName)
	}
	return err
}

// end reads on to gzip's own checksum, which covers all that lies between the members.
func (r *reader) end() error {
	if err := r.next(); err == nil {
		return fmt.Errorf("%q follows %s", r.member.Name, sumsName)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	padding, err := io.ReadAll(io.LimitReader(r.unzipped, slack))
	if err == nil && (len(padding) == slack || len(bytes.Trim(padding, "\x00")) > 0) {
		err = errors.New("more data follows the dump")
	}
	return err
}
