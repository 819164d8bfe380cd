package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
)

// Spool keeps archives, calls and messages on disk until it is closed. Its one file has no
// name, so nothing is left behind however the program ends. One goroutine adds to it.
type Spool struct {
	// Limit is the most bytes that one archive may have.
	Limit int64
	file  *os.File
	end   int64
}

// CheckSize refuses an archive that is too large.
func (s *Spool) CheckSize(size int64) error {
	if size > s.Limit {
		return fmt.Errorf("%w (--max-archive-bytes)", &LimitError{"an archive", s.Limit})
	}
	return nil
}

// Add copies content, and returns it with its SHA-256.
func (s *Spool) Add(content io.Reader) (id string, _ Content, err error) {
	return s.add(content, s.Limit, s.CheckSize)
}

func (s *Spool) addRecords(lines io.Reader) (sum string, _ Content, err error) {
	return s.add(lines, MaxRecordsBytes, func(size int64) error {
		if size > MaxRecordsBytes {
			return &LimitError{"the unfinished work", MaxRecordsBytes}
		}
		return nil
	})
}

// add reads at most one byte past the limit, for checkSize to refuse.
func (s *Spool) add(content io.Reader, limit int64, checkSize func(int64) error) (id string, _ Content, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "fission-archives-"); err != nil {
			return "", Content{}, &SpoolError{err}
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return "", Content{}, &SpoolError{err}
		}
	}
	digest, start := sha256.New(), s.end
	size, err := io.Copy(io.MultiWriter(spoolWriter{io.NewOffsetWriter(s.file, start)}, digest),
		io.LimitReader(content, limit+1))
	if err != nil {
		return "", Content{}, err
	}
	if err := checkSize(size); err != nil {
		return "", Content{}, err
	}
	s.end += size
	open := func(context.Context) (io.ReadCloser, error) {
		return section{io.NewSectionReader(s.file, start, size)}, nil
	}
	return hex.EncodeToString(digest.Sum(nil)), Content{size, open}, nil
}

// ReaderAt gives random access to content, for which it spools what is not on disk yet.
func (s *Spool) ReaderAt(ctx context.Context, content Content) (io.ReaderAt, error) {
	reader, err := content.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if spooled, ok := reader.(section); ok {
		return spooled, nil
	}
	if _, content, err = s.Add(reader); err != nil {
		return nil, err
	}
	return s.ReaderAt(ctx, content)
}

// Close frees the disk space.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Close()
	}
}

type section struct{ *io.SectionReader }

func (section) Close() error { return nil }

type spoolWriter struct{ io.Writer }

func (w spoolWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		err = &SpoolError{err}
	}
	return n, err
}

// SpoolError is a failure of this machine's disk, and so says nothing about what was being read.
type SpoolError struct{ Cause error }

func (e *SpoolError) Error() string {
	return fmt.Sprintf("keeping archives in a temporary file: %v; set TMPDIR to a folder with room for them", e.Cause)
}
