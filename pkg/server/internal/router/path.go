package router

import (
	"net/url"
	"path"
	"strings"

	"fission.local/fission/pkg/server/internal/router/access"
)

const escapedSlash = access.EscapedSlash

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

// loosePath is a decoded path as some web framework may read it. Between them they ignore dot
// segments, repeated slashes, fragments and ";" parameters, and read a backslash as a slash.
func loosePath(decoded string) string {
	decoded, _, _ = strings.Cut(decoded, "#")
	segments := strings.FieldsFunc(decoded, func(r rune) bool { return r == '/' || r == '\\' })
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return path.Clean("/" + strings.Join(segments, "/"))
}

// isLoadEndpoint reports whether some web framework would take an escaped path for a
// foreign image's load call. Some of them ignore case and suffixes too.
func isLoadEndpoint(escaped string) bool {
	decoded, err := url.PathUnescape(escaped)
	if err != nil {
		return true
	}
	rest, found := strings.CutPrefix(strings.TrimPrefix(loosePath(strings.ToLower(decoded)), "/v2"), "/specialize")
	return found && (rest == "" || rest[0] == '/' || rest[0] == '.' || rest[0] <= ' ')
}
