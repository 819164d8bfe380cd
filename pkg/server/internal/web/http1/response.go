package http1

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// maxHeld is how much of a body with no Content-Length is held back, so that a short one can be given its length.
const maxHeld = 2 << 10

// response is an http.ResponseWriter. The lines of the head that depend on the body are written last.
type response struct {
	conn *conn
	// The answer's fields are in the list until the handler asks for the map, and from then on in that.
	fields          Header
	header          http.Header
	mapped, untyped bool

	status          int
	length, written int64 // Length is -1 if the handler has stated none.
	trailers        []string
	guessesType     bool
	closes          bool

	held                            []byte
	headEnded, chunked, hasDeadline bool
}

// AddHeader is w.Header().Add for a canonical name. It spares the answer to a plain request the map.
func AddHeader(w http.ResponseWriter, name, value string) {
	if own, ok := w.(*response); ok && !own.mapped {
		own.fields = append(own.fields, Field{name, value})
		return
	}
	w.Header()[name] = append(w.Header()[name], value)
}

// GuessNoType keeps an answer without a Content-Type from being given one.
func GuessNoType(w http.ResponseWriter) {
	if own, ok := w.(*response); ok {
		own.untyped = true
	} else if header := w.Header(); header["Content-Type"] == nil {
		header["Content-Type"] = nil
	}
}

func (w *response) Header() http.Header {
	if !w.mapped {
		w.mapped = true
		w.fields.addTo(w.header)
	}
	return w.header
}

// has counts a name that the map has without a value, by which a handler declines a default.
func (w *response) has(name string) bool {
	_, declined := w.header[name]
	return declined || w.fields.Has(name)
}

func (w *response) hasBody() bool { return hasBody(w.status) }

func (w *response) number(prefix string, value int64, base int) {
	out := w.conn.writer
	_, _ = out.Write(strconv.AppendInt(append(out.AvailableBuffer(), prefix...), value, base))
}

func (w *response) line(parts ...string) {
	for _, part := range parts {
		_, _ = w.conn.writer.WriteString(part) // A bufio.Writer keeps its first error for Flush.
	}
	_, _ = w.conn.writer.WriteString("\r\n")
}

var withoutLineEnds = strings.NewReplacer("\r", " ", "\n", " ")

// writeFields leaves out those that say where the body ends.
func (w *response) writeFields(status int) {
	if w.mapped {
		w.fields = w.fields[:0].appendMap(w.header)
	}
	for _, f := range w.fields {
		framing := f.Name == "Content-Length" || f.Name == "Transfer-Encoding"
		if framing || f.Name == "Content-Type" && status == http.StatusNotModified ||
			!httpguts.ValidHeaderFieldName(f.Name) {
			continue
		}
		w.line(f.Name, ": ", withoutLineEnds.Replace(f.Value))
	}
}

func (w *response) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	if !w.hasDeadline {
		_ = w.conn.SetWriteDeadline(time.Time{}) // An earlier request may have left one.
	}
	reason := http.StatusText(status)
	if reason == "" {
		reason = "status code " + strconv.Itoa(status)
	}
	w.number("HTTP/1.1 ", int64(status), 10)
	w.line(" ", reason)
	w.writeFields(status)
	if status < http.StatusOK {
		w.line()
		_ = w.conn.writer.Flush()
		return
	}
	w.status = status
	if length, err := strconv.ParseInt(w.fields.Get("Content-Length"), 10, 64); err == nil && length >= 0 {
		w.length = length
	}
	for names := range w.fields.Each("Trailer") {
		for name := range strings.SplitSeq(names, ",") {
			w.trailers = append(w.trailers, http.CanonicalHeaderKey(strings.TrimSpace(name)))
		}
	}
	w.guessesType = !w.untyped && !w.has("Content-Type") && w.fields.Get("Content-Encoding") == ""
	if out := w.conn.writer; !w.has("Date") {
		_, _ = out.Write(time.Now().UTC().AppendFormat(out.AvailableBuffer(), "Date: "+http.TimeFormat+"\r\n"))
	}
	if w.closes = w.fields.Get("Connection") == "close"; !w.closes && w.conn.server.draining.Load() {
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
		w.number("Content-Length: ", w.length, 10)
		w.line()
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
		w.number("", int64(len(data)), 16)
		w.line()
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
