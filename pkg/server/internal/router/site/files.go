package site

import (
	"archive/zip"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"
)

// files is the content of one site. It never changes.
type files struct {
	byName map[string]*file
	// data maps a file that has no name, and so goes however the process ends.
	data []byte
}

// file has its headers' values ready, as making them would cost more than all else that a request needs.
type file struct {
	name           string
	contentType    []string
	hashed         bool
	plain, gzipped variant
}

// variant is a part of a site's data. Its etag is nil if there is no such variant.
type variant struct {
	from, to     int64
	etag, length []string
}

// newFiles lays out a zip that Exporter has made.
func newFiles(exported io.Reader, dir string, project bool) (*files, error) {
	received, err := namelessFile(dir)
	if err != nil {
		return nil, err
	}
	defer received.Close()
	size, err := io.Copy(received, exported)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(received, size)
	if err != nil {
		return nil, err
	}
	laidOut, err := namelessFile(dir)
	if err != nil {
		return nil, err
	}
	defer laidOut.Close()
	result, out := &files{byName: map[string]*file{}}, &layout{to: bufio.NewWriterSize(laidOut, 64<<10)}
	for _, entry := range archive.File {
		f, err := out.add(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name, err)
		}
		f.hashed, result.byName[entry.Name] = isHashed(entry.Name, project), f
	}
	if err := out.to.Flush(); err != nil || out.size == 0 {
		return result, err
	}
	result.data, err = syscall.Mmap(int(laidOut.Fd()), 0, int(out.size), syscall.PROT_READ, syscall.MAP_SHARED)
	return result, err
}

func namelessFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "site-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// close must wait until no request uses the files.
func (s *files) close() {
	if s.data != nil {
		_ = syscall.Munmap(s.data)
	}
}

// layout writes one variant after another.
type layout struct {
	to   *bufio.Writer
	size int64
}

func (l *layout) write(content io.Reader) (variant, error) {
	n, err := l.to.ReadFrom(content)
	l.size += n
	return variant{from: l.size - n, to: l.size, length: []string{strconv.FormatInt(n, 10)}}, err
}

func (l *layout) add(entry *zip.File) (*file, error) {
	opened, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	digest, content := sha256.New(), bufio.NewReaderSize(opened, 1024)
	start, _ := content.Peek(1024) // Reading on reports an error again.
	f := &file{name: entry.Name, contentType: []string{typeOf(entry.Name, start)}}
	if f.plain, err = l.write(io.TeeReader(content, digest)); err != nil {
		return nil, err
	}
	tag := hex.EncodeToString(digest.Sum(nil)[:12])
	f.plain.etag = []string{`"` + tag + `"`}
	const smallest = 256
	if size := entry.UncompressedSize64; entry.Method != zip.Deflate || size < smallest ||
		entry.CompressedSize64 > size-size/10 {
		return f, nil
	}
	deflated, err := entry.OpenRaw()
	if err != nil {
		return nil, err
	}
	// A gzip file is the zip's own stream between a header and the same checksum, so nothing is compressed twice.
	const header = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
	trailer := binary.LittleEndian.AppendUint32(nil, entry.CRC32)
	trailer = binary.LittleEndian.AppendUint32(trailer, uint32(entry.UncompressedSize64))
	f.gzipped, err = l.write(io.MultiReader(strings.NewReader(header), deflated, bytes.NewReader(trailer)))
	f.gzipped.etag = []string{fmt.Sprintf(`"%s-gzip%x"`, tag, entry.CompressedSize64)}
	return f, err
}

// typeOf never guesses a type in which a browser runs scripts.
func typeOf(name string, start []byte) string {
	switch known := typeByName(name); {
	case known == htmlType && !bytes.Contains(bytes.ToLower(start), []byte("charset")) && mayBeUTF8(start):
		return known + utf8Text
	case known != "":
		return known
	case strings.HasPrefix(http.DetectContentType(start), "text/") && mayBeUTF8(start):
		return "text/plain" + utf8Text
	}
	return unknownType
}

// mayBeUTF8 allows for a last character that is cut short.
func mayBeUTF8(start []byte) bool {
	for cut := range min(utf8.UTFMax, len(start)+1) {
		if utf8.Valid(start[:len(start)-cut]) {
			return true
		}
	}
	return false
}
