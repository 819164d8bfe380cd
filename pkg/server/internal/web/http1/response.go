package http1

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxHeld is how much of a body with no Content-Length is held back, so that a short one can be given its length.
const maxHeld = 2 << 10

// response is an http.ResponseWriter. The lines of the head that depend on the body are written last.
type response struct {
	conn   *conn
	header http.Header

	status          int
	length, written int64 // Length is -1 if the handler has stated none.
	trailers        []string
	guessesType     bool
	closes          bool

	held                            []byte
	headEnded, chunked, hasDeadline bool
}

func (w *response) Header() http.Header { return w.header }

func (w *response) hasBody() bool {
	return w.status >= http.StatusOK && w.status != http.StatusNoContent && w.status != http.StatusNotModified
}

func (w *response) line(parts ...string) {
	for _, part := range parts {
		_, _ = w.conn.writer.WriteString(part) // A bufio.Writer keeps its first error for Flush.
	}
	_, _ = w.conn.writer.WriteString("\r\n")
}

// The headers that the handler's values are not copied for.
var (
	framing     = map[string]bool{"Content-Length": true, "Transfer-Encoding": true}
	notModified = map[string]bool{"Content-Length": true, "Transfer-Encoding": true, "Content-Type": true}
)

func (w *response) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	if !w.hasDeadline {
		_ = w.conn.SetWriteDeadline(time.Time{}) // An earlier request may have left one.
	}
	text, left := http.StatusText(status), framing
	if text == "" {
		text = "status code " + strconv.Itoa(status)
	} else if status == http.StatusNotModified {
		left = notModified
	}
	w.line("HTTP/1.1 ", strconv.Itoa(status), " ", text)
	_ = w.header.WriteSubset(w.conn.writer, left)
	if status < http.StatusOK {
		w.line()
		_ = w.conn.writer.Flush()
		return
	}
	w.status = status
	if length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err == nil && length >= 0 {
		w.length = length
	}
	for _, names := range w.header["Trailer"] {
		for name := range strings.SplitSeq(names, ",") {
			w.trailers = append(w.trailers, http.CanonicalHeaderKey(strings.TrimSpace(name)))
		}
	}
	_, typed := w.header["Content-Type"]
	w.guessesType = !typed && w.header.Get("Content-Encoding") == ""
	if _, dated := w.header["Date"]; !dated {
		w.line("Date: ", time.Now().UTC().Format(http.TimeFormat))
	}
	if w.closes = w.header.Get("Connection") == "close"; !w.closes && w.conn.server.draining.Load() {
		w.closes = true
		w.line("Connection: close")
	}
}

// endHead goes by the start of the body, which may be all of it.
func (w *response) endHead(start []byte, whole bool) {
	w.headEnded = true
	if w.guessesType && len(start) > 0 {
		w.line("Content-Type: ", http.DetectContentType(start))
	}
	if w.length < 0 && whole {
		w.length = w.written
	}
	if w.chunked = w.hasBody() && w.length < 0; w.chunked {
		w.line("Transfer-Encoding: chunked")
	} else if w.hasBody() {
		w.line("Content-Length: ", strconv.FormatInt(w.length, 10))
	}
	w.line()
}

func (w *response) Write(data []byte) (int, error) {
	switch w.WriteHeader(http.StatusOK); {
	case len(data) == 0:
		return 0, nil
	case !w.hasBody():
		return 0, http.ErrBodyNotAllowed
	}
	if w.written += int64(len(data)); w.length >= 0 && w.written > w.length {
		return 0, http.ErrContentLength
	}
	if !w.headEnded && (w.length < 0 || w.guessesType) {
		if w.held = append(w.held, data...); len(w.held) <= maxHeld {
			return len(data), nil
		}
		return len(data), w.release(false)
	}
	_ = w.release(false)
	return len(data), w.send(data)
}

// release ends the head if that is still open, and sends what was held back.
func (w *response) release(whole bool) error {
	if w.headEnded {
		return nil
	}
	w.endHead(w.held, whole)
	return w.send(w.held)
}

func (w *response) send(data []byte) error {
	if w.chunked && len(data) > 0 {
		w.line(strconv.FormatInt(int64(len(data)), 16))
		defer w.line()
	}
	if out := w.conn.writer; len(data) > out.Available() && len(data) <= maxJoined-out.Size() && out.Buffered() > 0 {
		return w.conn.out.flushWith(out, data)
	}
	_, err := w.conn.writer.Write(data)
	return err
}

func (w *response) FlushError() error {
	w.WriteHeader(http.StatusOK)
	_ = w.release(false)
	return w.conn.writer.Flush()
}

// Flush is for handlers that look for an http.Flusher.
func (w *response) Flush() { _ = w.FlushError() }

// finish reports whether the connection can take another request.
func (w *response) finish() (reusable bool) {
	w.WriteHeader(http.StatusOK)
	trailer := w.trailer()
	_ = w.release(trailer == nil && w.trailers == nil)
	if w.chunked {
		w.line("0")
		_ = trailer.Write(w.conn.writer)
		w.line()
	}
	err := w.conn.writer.Flush()
	return err == nil && !w.closes && (!w.hasBody() || w.length < 0 || w.written == w.length)
}

func (w *response) trailer() (trailer http.Header) {
	add := func(name string, values []string) {
		if trailer == nil {
			trailer = http.Header{}
		}
		trailer[name] = append(trailer[name], values...)
	}
	for name, values := range w.header {
		if name, marked := strings.CutPrefix(name, http.TrailerPrefix); marked {
			add(name, values)
		}
	}
	for _, name := range w.trailers {
		add(name, w.header[name])
	}
	return trailer
}

// SetWriteDeadline is for http.ResponseController.
func (w *response) SetWriteDeadline(when time.Time) error {
	w.hasDeadline = true
	return w.conn.SetWriteDeadline(when)
}

// SetReadDeadline has nothing to do, since the request's body has arrived already.
func (w *response) SetReadDeadline(time.Time) error { return nil }

// EnableFullDuplex has nothing to do either.
func (w *response) EnableFullDuplex() error { return nil }
