package phphost

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"os"
	"slices"
	"strconv"
	"strings"
)

// FastCGI's types of record.
const (
	beginRequest = 1
	endRequest   = 3
	parameters   = 4
	stdin        = 5
	stdout       = 6
	stderr       = 7
)

// answer is a script's output. Its body must be closed.
type answer struct {
	status int
	header http.Header
	body   io.ReadCloser
}

// call runs a script, on a connection of its own.
func call(ctx context.Context, variables map[string]string, body []byte) (*answer, error) {
	connection, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { connection.Close() })
	var pairs []byte
	const responder, longLength = 1, 1 << 31
	request := appendRecord(nil, beginRequest, []byte{0, responder, 0, 0, 0, 0, 0, 0})
	for name, value := range variables {
		pairs = binary.BigEndian.AppendUint32(pairs[:0], uint32(len(name))|longLength)
		pairs = binary.BigEndian.AppendUint32(pairs, uint32(len(value))|longLength)
		pairs = append(append(pairs, name...), value...)
		// PHP wants each pair whole in one record.
		if len(pairs) > maxContent {
			return nil, errors.Join(errHeaderTooLarge, connection.Close())
		}
		request = appendRecord(request, parameters, pairs)
	}
	request = appendRecord(request, parameters, nil)
	for piece := range slices.Chunk(body, maxContent) {
		request = appendRecord(request, stdin, piece)
	}
	// A script may answer before it has read its body. A write that fails shows as an answer that is cut short.
	go func() { _, _ = connection.Write(appendRecord(request, stdin, nil)) }()

	output := bufio.NewReader(&records{from: bufio.NewReader(connection)})
	header, err := textproto.NewReader(output).ReadMIMEHeader()
	if err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	code, _, _ := strings.Cut(header.Get("Status"), " ")
	status, _ := strconv.Atoi(code)
	header.Del("Status")
	return &answer{cmp.Or(status, http.StatusOK), http.Header(header), struct {
		io.Reader
		io.Closer
	}{output, connection}}, nil
}

const maxContent = 1<<16 - 8

var errHeaderTooLarge = errors.New("a header is larger than the 64 KiB that PHP takes")

func appendRecord(to []byte, kind byte, content []byte) []byte {
	const version, id = 1, 1
	to = binary.BigEndian.AppendUint16(append(to, version, kind, 0, id), uint16(len(content)))
	return append(append(to, 0, 0), content...)
}

// records reads the standard output in a stream of records, and logs the standard error.
type records struct {
	from    io.Reader
	pending []byte
	ended   bool
}

func (r *records) Read(to []byte) (int, error) {
	for len(r.pending) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		var head [8]byte
		if _, err := io.ReadFull(r.from, head[:]); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
		length, padding := int(binary.BigEndian.Uint16(head[4:])), int(head[6])
		content := make([]byte, length+padding)
		if _, err := io.ReadFull(r.from, content); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
		switch head[1] {
		case stdout:
			r.pending = content[:length]
		case stderr:
			_, _ = os.Stderr.Write(content[:length])
		case endRequest:
			r.ended = true
		}
	}
	count := copy(to, r.pending)
	r.pending = r.pending[count:]
	return count, nil
}
