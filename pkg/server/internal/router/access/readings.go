package access

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// EscapedSlash stands for %2F in a decoded path, so that it stays within its segment.
const EscapedSlash = "\uFFFF"

// readings are the paths that web frameworks, and the proxies inside apps, may take one path for.
type readings struct {
	texts []string
	// unsettled is set for a path that may be taken for any other. Frameworks resolve dot segments in too many ways to
	// list, and clients resolve them before they send a request.
	unsettled bool
}

func readingsOf(path string) readings {
	if !strings.ContainsFunc(path, isSpecial) && !strings.Contains(path, "//") && !strings.Contains(path, "/.") {
		return readings{texts: []string{path}}
	}
	decoded := strings.ReplaceAll(path, EscapedSlash, "/")
	r := readings{texts: []string{path}}
	r.add(path)
	r.addDecoded(decoded)
	again := decodeAgain(decoded)
	r.addDecoded(again)
	r.unsettled = r.unsettled || decodeAgain(again) != again
	return r
}

func isSpecial(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`%;#?\`, r) }

// decodeAgain leaves a "%" that begins no escape as it is, as lenient decoders do.
func decodeAgain(path string) string {
	parts := strings.Split(path, "%")
	for i, part := range parts[1:] {
		head := part[:min(len(part), 2)]
		if decoded, err := url.PathUnescape("%" + head); err == nil {
			parts[i+1] = decoded + part[len(head):]
		} else {
			parts[i+1] = "%" + part
		}
	}
	return strings.Join(parts, "")
}

func (r *readings) addDecoded(path string) {
	path = strings.ReplaceAll(path, `\`, "/")
	r.add(path)
	if end := strings.IndexAny(path, "#?\x00"); end >= 0 {
		r.add(path[:end])
	}
}

// add takes a path without empty segments, parameters after ";", and blanks around a segment.
func (r *readings) add(path string) {
	var segments []string
	for segment := range strings.SplitSeq(path, "/") {
		segment, _, _ = strings.Cut(segment, ";")
		segment = strings.TrimFunc(segment, isBlank)
		if segment == "." || segment == ".." {
			r.unsettled = true
		} else if segment != "" {
			segments = append(segments, segment)
		}
	}
	texts := []string{"/" + strings.Join(segments, "/")}
	if strings.HasPrefix(path, "//") && len(segments) > 0 { // A parser of URLs takes the first segment for a host.
		texts = append(texts, "/"+strings.Join(segments[1:], "/"))
	}
	for _, text := range texts {
		if !slices.Contains(r.texts, text) {
			r.texts = append(r.texts, text)
		}
	}
}

// isBlank includes a byte that is no UTF-8, such as Latin-1's space that does not break.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\uFEFF' || r == unicode.ReplacementChar
}

// mayBe reports whether some reading resembles a pattern, and not an exception, which may be nil.
func (r readings) mayBe(p, exception *pattern) bool {
	return r.unsettled || slices.ContainsFunc(r.texts, func(text string) bool {
		return p.resembles(text) && (exception == nil || !exception.resembles(text))
	})
}

// below puts a prefix before each reading.
func (r readings) below(prefix string) readings {
	if prefix == "" {
		return r
	}
	prefixed := readings{unsettled: r.unsettled}
	for _, text := range r.texts {
		prefixed.texts = append(prefixed.texts, prefix+text)
	}
	return prefixed
}
