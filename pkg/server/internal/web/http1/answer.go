package http1

import (
	"bufio"
	"errors"
	"io"
	"net/http"
)

// Answer is the part of http.Response that a proxy needs. One serves for all the answers on a connection.
type Answer struct {
	Status int
	Header Header
	// ContentLength is -1 if the length is not known.
	ContentLength int64
	// Close is set if the connection takes no further request.
	Close bool
	Body  io.Reader
	// Standard is set if net/http has read the answer, as it does for any that has no body of a stated length.
	Standard *http.Response

	body sized
	text text
}

// Read is http.ReadResponse, for a request with that method.
func (a *Answer) Read(from *bufio.Reader, method string) error {
	a.Standard = nil
	if _, err := from.Peek(1); err != nil {
		return unexpected(err)
	}
	received, _ := from.Peek(from.Buffered())
	if size, _ := headSize(received); size > 0 && method != http.MethodHead && a.parse(received[:size]) {
		_, _ = from.Discard(size)
		a.body = sized{from, a.ContentLength}
		a.Body = &a.body
		return nil
	}
	standard, err := http.ReadResponse(from, &http.Request{Method: method}) //nolint:bodyclose // The connection is closed.
	if err != nil {
		return err
	}
	a.Status, a.Header = standard.StatusCode, a.Header[:0].appendMap(standard.Header)
	a.ContentLength, a.Close, a.Body, a.Standard = standard.ContentLength, standard.Close, standard.Body, standard
	return nil
}

// Trailer has the names that the answer announces, and once its body has been read, their values.
func (a *Answer) Trailer() http.Header {
	if a.Standard == nil {
		return nil
	}
	return a.Standard.Trailer
}

// sized is a body of a stated length. It gives io.EOF with its last piece, so that a short answer takes one pass.
type sized struct {
	from io.Reader
	left int64
}

func (s *sized) Read(piece []byte) (n int, err error) {
	if s.left > 0 {
		n, err = s.from.Read(piece[:min(int64(len(piece)), s.left)])
		s.left -= int64(n)
	}
	if s.left == 0 {
		return n, io.EOF
	}
	return n, unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
