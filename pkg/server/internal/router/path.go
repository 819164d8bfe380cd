package router

import (
	"net/url"
	"path"
	"strings"
)

// escapedSlash stands for %2F while matching, so that it stays within its segment.
const escapedSlash = "\uFFFF"

// matchablePath is the decoded path, in which every slash divides two segments.
func matchablePath(address *url.URL) string {
	if address.RawPath == "" {
		return address.Path
	}
	marked := strings.NewReplacer("%2F", escapedSlash, "%2f", escapedSlash).Replace(address.RawPath)
	decoded, err := url.PathUnescape(marked)
	if err != nil {
		return address.Path
	}
	return decoded
}

// dropSegments removes the first segments of a path, and leaves at least "/".
func dropSegments(path string, count int) string {
	for range count {
		next := strings.IndexByte(path[1:], '/')
		if next < 0 {
			return "/"
		}
		path = path[1+next:]
	}
	return path
}

func hostName(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon >= 0 {
		host = host[:colon]
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// isLoadEndpoint reports whether some web framework would take an escaped path for a
// foreign image's load call. Between them they ignore case, dot segments, repeated
// slashes, suffixes, fragments and ";" parameters, and read a backslash as a slash.
func isLoadEndpoint(escaped string) bool {
	decoded, err := url.PathUnescape(escaped)
	if err != nil {
		return true
	}
	decoded, _, _ = strings.Cut(strings.ToLower(decoded), "#")
	segments := strings.FieldsFunc(decoded, func(r rune) bool { return r == '/' || r == '\\' })
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	cleaned := path.Clean("/" + strings.Join(segments, "/"))
	rest, found := strings.CutPrefix(strings.TrimPrefix(cleaned, "/v2"), "/specialize")
	return found && (rest == "" || rest[0] == '/' || rest[0] == '.' || rest[0] <= ' ')
}
