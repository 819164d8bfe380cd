package agent

import (
	"bytes"
	"strings"
)

const (
	// A longer line is logged in pieces.
	maxLineBytes = 16 << 10
	// maxUnfinished bounds the lines that wait for their end.
	maxUnfinished = 1000
	// The marks around a write are described in protocol.go.
	markStart, markEnd = "\x1b_", "\x1b\\"
	maxMarkBytes       = 256
)

// origin is the call that some output belongs to, and its level. The zero value is for all other output.
type origin struct{ request, trace, level string }

type line struct {
	origin
	text string
}

// splitter turns a process's output into lines. It joins each call's writes, whatever came between them.
type splitter struct {
	held       []byte // What may be the start of a mark.
	current    origin
	unfinished map[origin]*unfinishedLine
}

type unfinishedLine struct {
	text []byte
	idle bool // It has not grown since the last flush.
}

// add returns the lines that data completes. Key is "" while the process has no function.
func (s *splitter) add(data []byte, key string) (lines []line) {
	data, s.held = append(s.held, data...), nil
	start := []byte(markStart + key)
	for len(data) > 0 {
		at := bytes.IndexByte(data, start[0])
		if at < 0 || key == "" {
			return s.addText(lines, data)
		}
		lines, data = s.addText(lines, data[:at]), data[at:]
		fields, _, complete := bytes.Cut(data[:min(len(data), maxMarkBytes)], []byte(markEnd))
		switch isMark := bytes.HasPrefix(data, start); {
		case isMark && complete:
			parts := strings.Split(string(fields[len(start):])+";;;", ";")
			s.current, data = origin{parts[1], parts[2], parts[3]}, data[len(fields)+len(markEnd):]
		case isMark && len(data) < maxMarkBytes || bytes.HasPrefix(start, data):
			s.held = bytes.Clone(data)
			return lines
		default:
			lines, data = s.addText(lines, data[:1]), data[1:]
		}
	}
	return lines
}

func (s *splitter) addText(lines []line, text []byte) []line {
	if len(text) == 0 {
		return lines
	}
	if earlier := s.unfinished[s.current]; earlier != nil {
		text = append(earlier.text, text...)
		delete(s.unfinished, s.current)
	}
	for {
		if end := bytes.IndexByte(text[:min(len(text), maxLineBytes+1)], '\n'); end >= 0 {
			lines, text = append(lines, newLine(s.current, text[:end])), text[end+1:]
		} else if len(text) > maxLineBytes {
			lines, text = append(lines, newLine(s.current, text[:maxLineBytes])), text[maxLineBytes:]
		} else {
			break
		}
	}
	if len(text) == 0 {
		return lines
	}
	if s.unfinished == nil || len(s.unfinished) >= maxUnfinished {
		lines, s.unfinished = append(lines, s.flush(true)...), map[origin]*unfinishedLine{}
	}
	s.unfinished[s.current] = &unfinishedLine{text: bytes.Clone(text)}
	return lines
}

// flush gives up waiting for the end of the lines that have not grown since the last flush, or of all.
func (s *splitter) flush(all bool) (lines []line) {
	for from, waiting := range s.unfinished {
		if all || waiting.idle {
			lines = append(lines, newLine(from, waiting.text))
			delete(s.unfinished, from)
		}
		waiting.idle = true
	}
	return lines
}

func newLine(from origin, text []byte) line {
	return line{from, strings.ToValidUTF8(strings.TrimSuffix(string(text), "\r"), "\uFFFD")}
}
