package builder

import (
	"bytes"
	"strings"
	"sync"

	"fission.local/fission/internal/buildvars"
)

// A log keeps the start of a build's output, which is shown live, and its end, where a
// failure's cause is. Even with every byte escaped in JSON, the two fit in an API object.
const (
	logHeadBytes = 96 << 10
	logTailBytes = 32 << 10
	cutNotice    = "[The output is too long to keep. Its end follows once the build is over.]\n"
)

// buildLog collects a build's output. Each text that it gives begins with the one before.
type buildLog struct {
	mu         sync.Mutex
	head, tail []byte
	cut        bool // Some output between the two is lost.
	secrets    buildvars.Secrets
}

// hide keeps secrets out of the texts. None has a line break, so whole lines hold no part of one.
func (l *buildLog) hide(secrets buildvars.Secrets) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.secrets = secrets
}

func (l *buildLog) Write(output []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fits := min(len(output), logHeadBytes-len(l.head))
	l.head = append(l.head, output[:fits]...)
	l.tail = append(l.tail, output[fits:]...)
	if excess := len(l.tail) - logTailBytes; excess > 0 {
		l.tail, l.cut = l.tail[excess:], true
	}
	return len(output), nil
}

// soFar holds whole lines only, so that it never ends in half a character.
func (l *buildLog) soFar() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := valid(l.head[:bytes.LastIndexByte(l.head, '\n')+1])
	if l.cut {
		text += cutNotice
	}
	return l.secrets.Hide(text)
}

// finish returns the whole log with a last line of the builder's own. The build has ended.
func (l *buildLog) finish(lastLine string) string {
	text := valid(append(l.head, l.tail...))
	if l.cut {
		tail := l.tail
		if len(l.secrets) > 0 { // It may start in the middle of one.
			_, tail, _ = bytes.Cut(tail, []byte("\n"))
		}
		text = l.soFar() + valid(tail)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return l.secrets.Hide(text + lastLine)
}

func valid(output []byte) string { return strings.ToValidUTF8(string(output), "\uFFFD") }
