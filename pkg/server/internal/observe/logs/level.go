package logs

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"fission.local/fission/pkg/server/api"
)

var jsonLevel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:level|levelname|severity)": ?"?(\w+)`)
})

// levelOf prefers the level that a line states itself to that of the way in which it was written.
func levelOf(text string, written api.Level) api.Level {
	return cmp.Or(statedLevel(text), written, api.LevelInfo)
}

// statedLevel knows JSON lines, "level=warn", and a name in capitals among a line's first words.
func statedLevel(text string) api.Level {
	if strings.HasPrefix(text, "{") {
		if found := jsonLevel().FindStringSubmatch(text); found != nil {
			return named(strings.ToUpper(found[1]))
		}
		return ""
	}
	const firstWords = 64
	text = text[:min(len(text), firstWords)]
	for field := range strings.FieldsSeq(text) {
		if value, found := strings.CutPrefix(field, "level="); found {
			return named(strings.ToUpper(strings.Trim(value, `"`)))
		}
		if strings.Contains(field, "?") || strings.HasPrefix(field, "/") || strings.Contains(field, "://") {
			continue // A URL is the caller's text.
		}
		for word := range strings.FieldsFuncSeq(field,
			func(r rune) bool { return r < 'A' || r > 'z' || r == '[' || r == ']' }) {
			if level := named(word); level != "" {
				return level
			}
		}
	}
	return ""
}

// named also knows pino's numbers.
func named(name string) api.Level {
	switch name {
	case "TRACE", "DEBUG", "10", "20":
		return api.LevelDebug
	case "INFO", "NOTICE", "30":
		return api.LevelInfo
	case "WARN", "WARNING", "40":
		return api.LevelWarn
	case "ERROR", "CRITICAL", "FATAL", "PANIC", "50", "60":
		return api.LevelError
	}
	return ""
}
