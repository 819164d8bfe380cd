package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/briandowns/spinner"
)

const clearLine = "\r\x1b[K"

// Step shows a spinner while run works, and then whether it succeeded. Without a terminal it
// prints plain lines.
func (s *Streams) Step(title string, run func() error) error {
	return s.DetailedStep(title, func(func(string, ...any)) error { return run() })
}

// DetailedStep is Step for work that can tell how far it has come, which a terminal shows.
func (s *Streams) DetailedStep(title string, run func(detail func(format string, args ...any)) error) error {
	var shown atomic.Value
	shown.Store(title)
	if !s.animate {
		s.Notef("• %s ...", title)
	}
	began := time.Now()
	stop := s.spin(func() string { return shown.Load().(string) })
	err := run(func(format string, args ...any) { shown.Store(title + ": " + fmt.Sprintf(format, args...)) })
	stop()
	mark := Green("✓")
	if err != nil {
		mark = Red("✗")
	}
	if took := time.Since(began); took >= time.Second {
		s.Notef("%s %s %s", mark, title, Dim(fmt.Sprintf("(%.1fs)", took.Seconds())))
	} else {
		s.Notef("%s %s", mark, title)
	}
	return err
}

// Busy shows a spinner on a terminal until stop is called, and leaves no line behind.
func (s *Streams) Busy(title string) (stop func()) { return s.spin(func() string { return title }) }

// Progress shows a bar on a terminal while content is read through the reader that it returns,
// until stop is called. A total of zero or less is unknown.
func (s *Streams) Progress(title string, total int64, content io.Reader) (counted io.Reader, stop func()) {
	reader := &countingReader{content: content, total: total}
	return reader, s.spin(func() string { return title + " " + bar(reader.count.Load(), total) })
}

type countingReader struct {
	content io.Reader
	total   int64
	count   atomic.Int64
}

// Size lets an upload announce its length.
func (r *countingReader) Size() int64 { return r.total }

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	r.count.Add(int64(n))
	return n, err
}

func bar(done, total int64) string {
	const width = 20
	if total <= 0 {
		return Size(done)
	}
	filled := int(min(done, total) * width / total)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + " " + Size(done) + " of " + Size(total)
}

// spin leaves a spinner that is already running as it is.
func (s *Streams) spin(title func() string) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.animate || s.Verbosity < 1 || s.spinning != nil {
		return func() {}
	}
	// The cursor stays, so that no way of ending can leave a terminal without one.
	animation := spinner.New(spinner.CharSets[14], 80*time.Millisecond,
		spinner.WithWriterFile(s.Err.(*os.File)), spinner.WithHiddenCursor(false), spinner.WithColor("reset"))
	animation.PreUpdate = func(animation *spinner.Spinner) { animation.Suffix = " " + OneLine(title()) }
	animation.Start()
	s.spinning = animation
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.spinning == animation {
			animation.Stop()
			s.spinning = nil
		}
	}
}
