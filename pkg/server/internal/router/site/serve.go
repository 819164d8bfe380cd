package site

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/web/http1"
)

const (
	// A caller may take stallTimeout to accept each piece of a file.
	stallTimeout = time.Minute
	pieceBytes   = 256 << 10
)

// Answers share these values, so none may be changed in place.
var (
	forever        = []string{"max-age=31536000, immutable"}
	revalidate     = []string{"no-cache"}
	privateForever = []string{"private, max-age=31536000, immutable"}
	privateRecheck = []string{"private, no-cache"}
	noSniff        = []string{"nosniff"}
	byteRanges     = []string{"bytes"}
	gzipEncoding   = []string{"gzip"}
)

// Request is a GET or a HEAD, with where to answer it.
type Request struct {
	*http1.Request
	Writer  http.ResponseWriter
	Control *http.ResponseController
	// Private keeps the answer out of shared caches, which know nothing of a route's checks.
	Private bool
}

// Redirect adds a last slash to the path that the caller sent, or takes it away. The address is relative, so it
// holds under any prefix or proxy, and can lead to no other host.
func Redirect(w http.ResponseWriter, sentPath, query string) (status int) {
	trimmed, slashed := strings.CutSuffix(sentPath, "/")
	last := trimmed[strings.LastIndexByte(trimmed, '/')+1:]
	location := "./" + last + "/"
	if slashed {
		location = "../" + last
	}
	w.Header().Set("Location", location+query)
	w.Header()["Cache-Control"] = revalidate // The next release may have it the other way round.
	w.WriteHeader(http.StatusMovedPermanently)
	return http.StatusMovedPermanently
}

// Serve answers with a file or a 404, and returns the status.
func (s Site) Serve(r Request, found Found) (status int) {
	header, f := r.Writer.Header(), found.file
	header["Cache-Control"] = cacheControl(f != nil && f.hashed, r.Private)
	if found.byAccept {
		header["Vary"] = append(header["Vary"], "Accept")
	}
	out := sender{Request: r}
	if f == nil {
		http.Error(&out, "404 page not found", http.StatusNotFound)
		return out.status
	}
	header["Content-Type"], header["X-Content-Type-Options"] = f.contentType, noSniff
	chosen, ranged := &f.plain, r.Header.Has("Range")
	if f.gzipped.etag != nil {
		header["Vary"] = append(header["Vary"], "Accept-Encoding")
		if !ranged && acceptsGzip(r.Header.Values("Accept-Encoding")) {
			chosen, header["Content-Encoding"] = &f.gzipped, gzipEncoding
		}
	}
	content := s.entry.files.data[chosen.from:chosen.to]
	if found.Status == http.StatusOK {
		header["Etag"], header["Accept-Ranges"] = chosen.etag, byteRanges
		if ranged || r.Header.Has("If-None-Match") || r.Header.Has("If-Match") {
			return serveConditionally(r, content)
		}
	}
	header["Content-Length"] = chosen.length
	out.WriteHeader(found.Status)
	if r.Method != http.MethodHead {
		_, _ = out.Write(content) // The server closes a connection whose answer is cut short.
	}
	return found.Status
}

func serveConditionally(r Request, content []byte) (status int) {
	// For several ranges ServeContent reads on a goroutine that may outlast it, and with it the mapping.
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range")
	}
	out := &sender{Request: r}
	http.ServeContent(out, r.Standard(), "", time.Time{}, bytes.NewReader(content))
	return out.status
}

func cacheControl(hashed, private bool) []string {
	switch {
	case hashed && private:
		return privateForever
	case hashed:
		return forever
	case private:
		return privateRecheck
	}
	return revalidate
}

func acceptsGzip(values []string) bool {
	for _, value := range values {
		for coding := range strings.SplitSeq(value, ",") {
			name, parameter, _ := strings.Cut(coding, ";")
			if strings.EqualFold(strings.TrimSpace(name), "gzip") {
				_, weight, weighted := strings.Cut(parameter, "=")
				if !weighted {
					return true
				}
				number, _ := strconv.ParseFloat(strings.TrimSpace(weight), 64)
				return number > 0
			}
		}
	}
	return false
}

// sender is a ResponseWriter that knows its status, and gives up on a caller who stops reading.
type sender struct {
	Request
	status int
}

func (s *sender) Header() http.Header { return s.Writer.Header() }

func (s *sender) WriteHeader(status int) {
	s.status = status
	_ = s.Control.SetWriteDeadline(time.Now().Add(stallTimeout))
	s.Writer.WriteHeader(status)
}

func (s *sender) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		_ = s.Control.SetWriteDeadline(time.Now().Add(stallTimeout))
		var n int
		n, err = s.Writer.Write(data[written:min(written+pieceBytes, len(data))])
		written += n
	}
	return written, err
}
