package legacy_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

func samples(tb testing.TB) (texts []string) {
	for _, name := range []string{"tpr2crd-dump.json", "v01-dump.json"} {
		text, err := os.ReadFile("../testdata/" + name)
		if err != nil {
			tb.Fatal(err)
		}
		texts = append(texts, strings.TrimSpace(string(text)))
	}
	return texts
}

func newSpool(tb testing.TB) *snapshot.Spool {
	spool := &snapshot.Spool{Limit: 1 << 20}
	tb.Cleanup(spool.Close)
	return spool
}

func read(tb testing.TB, text string) (*snapshot.Snapshot, error) {
	spool := newSpool(tb)
	document, err := legacy.Read(strings.NewReader(text), spool)
	if err != nil {
		return nil, err
	}
	return legacy.Convert(document, spool)
}

func mustRead(tb testing.TB, text string) *snapshot.Snapshot {
	tb.Helper()
	s, err := read(tb, text)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func written(tb testing.TB, d *legacy.Document) string {
	var out strings.Builder
	if err := legacy.Write(tb.Context(), &out, d, func(string, ...any) {}); err != nil {
		tb.Fatal(err)
	}
	return out.String()
}

func TestADumpSavedAgainReadsAsBefore(t *testing.T) {
	for _, text := range samples(t) {
		crlf := strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for _, saved := range []string{crlf, "\ufeff" + text, wide} {
			if diff := cmp.Diff(mustRead(t, text).Objects(), mustRead(t, saved).Objects()); diff != "" {
				t.Error(diff)
			}
		}
	}
}

func TestTheOldFormatsAreWrittenAsTheOldToolsDid(t *testing.T) {
	for _, text := range samples(t) {
		document, err := legacy.Read(strings.NewReader(text), newSpool(t))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(text, written(t, document)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, text := range samples(t) {
		for length := len(`{    "functions":`) + 1; length < len(text); length += 7 {
			if _, err := read(t, text[:length]); !errors.Is(err, snapshot.ErrTruncated) {
				t.Fatalf("%d of %d bytes: %v", length, len(text), err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]error{
		`hello`:                             snapshot.ErrNoDump,
		`[{"packages":[]}]`:                 snapshot.ErrNoDump,
		`{"name":"app","version":"1.0.0"}`:  snapshot.ErrNoDump,
		`{"functions":[]}`:                  snapshot.ErrNoDump,
		`{"name":"app","packages":{"":{}}}`: snapshot.ErrNoDump,
		`{"packages":[],"functions":7}`:     snapshot.ErrAltered,
		`{"packages":[{"a" 1}]}`:            snapshot.ErrAltered,
		`{"packages":[]} {"packages":[]}`:   snapshot.ErrAltered,
		`{"namechanges":[]}`:                snapshot.ErrAltered,
	} {
		if _, err := read(t, text); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) {
	return copy(into, bytes.Repeat([]byte("x"), len(into))), nil
}

func TestAnEndlessObjectIsRefused(t *testing.T) {
	_, err := legacy.Read(io.MultiReader(strings.NewReader(`{"packages":["`), endless{}), newSpool(t))
	if _, ok := errors.AsType[*snapshot.LimitError](err); !ok {
		t.Error(err)
	}
}

func TestArchivesTravelInTheOldFormat(t *testing.T) {
	code := bytes.Repeat([]byte("0123456789"), 50_000)
	id, content, err := newSpool(t).Add(bytes.NewReader(code))
	if err != nil {
		t.Fatal(err)
	}
	document := legacy.NewDocument()
	document.Objects[api.KindPackage] = []json.RawMessage{
		[]byte(`{"metadata":{"name":"p"},"spec":{"deployment":{"url":"http://old/a"}}}`),
	}
	document.Fetched["http://old/a"] = legacy.Fetched{SHA256: id, Content: content}
	text := written(t, document)
	if !json.Valid([]byte(text)) {
		t.Fatal("the old tools could not read it")
	}
	s := mustRead(t, text)
	if got := s.Entries[0].Object.(*api.Package).Spec.Deployment; !cmp.Equal(got, api.StoredArchive(id)) ||
		s.Archives[id].Size != int64(len(code)) {
		t.Errorf("got %+v", got)
	}
	if _, err := read(t, strings.Replace(text, "MDEy", "MDEz", 1)); !errors.Is(err, snapshot.ErrAltered) {
		t.Errorf("altered: %v", err)
	}
	if _, err := read(t, text[:len(text)/2]); !errors.Is(err, snapshot.ErrTruncated) {
		t.Errorf("truncated: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range append(samples(f), `{"packages":[null,7],"archives":[{"size":2},"aGk="]}`,
		`{"functions":[null],"namechanges":null}`) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := read(t, text)
		if err != nil {
			return
		}
		for _, entry := range s.Entries {
			if (entry.Object == nil) == (entry.LeftOut == "") {
				t.Errorf("%s is neither converted nor left out", entry.ID)
			}
		}
		if err := snapshot.Write(t.Context(), io.Discard, s, func(string, ...any) {}); err != nil {
			t.Error(err)
		}
	})
}
