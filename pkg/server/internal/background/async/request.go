package async

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// A request is stored as HTTP/1.1 writes it, which keeps every byte of its path and headers.

func encodePost(header http.Header, body []byte) []byte {
	return encode(http.MethodPost, "/", header, body)
}

func encode(method, path string, header http.Header, body []byte) []byte {
	request := bytes.NewBufferString(fmt.Sprintf("%s %s HTTP/1.1\r\nContent-Length: %d\r\n", method, path, len(body)))
	_ = header.WriteSubset(request, map[string]bool{"Content-Length": true, "Transfer-Encoding": true})
	request.WriteString("\r\n")
	request.Write(body)
	return request.Bytes()
}

var errMalformed = errors.New("the stored request cannot be read")

func decode(stored []byte) (trigger.Call, error) {
	parsed, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(stored), 512))
	if err != nil {
		return trigger.Call{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	body, err := io.ReadAll(parsed.Body)
	if err != nil {
		return trigger.Call{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return trigger.Call{
		Method: parsed.Method, Path: parsed.RequestURI, Host: parsed.Host, Header: parsed.Header, Body: body,
	}, nil
}

// isCredential reports whether a header's name is like those that say who a caller is, such as X-Auth-Token.
func isCredential(name string) bool {
	words := "-" + strings.ReplaceAll(strings.ToLower(name), "_", "-") + "-"
	return slices.ContainsFunc([]string{
		"-authorization-", "-auth-", "-cookie-", "-session-", "-token-", "-jwt-", "-secret-", "-password-", "-api-key-",
		"-apikey-", "-access-key-", "-subscription-key-",
	}, func(word string) bool { return strings.Contains(words, word) })
}

func shownRequest(request trigger.Call) *api.CallRequest {
	header := request.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return isCredential(name) })
	body := api.NewCallBody(request.Body, int64(len(request.Body)))
	return &api.CallRequest{Method: request.Method, Path: request.Path, Header: header, CallBody: body}
}

// withoutCredentials changes no other byte of a stored request. It also names the headers that it has left out.
func withoutCredentials(stored []byte) (rest []byte, omitted []string) {
	head, body, _ := bytes.Cut(stored, []byte("\r\n\r\n"))
	for i, line := range strings.Split(string(head), "\r\n") {
		if name, _, _ := strings.Cut(line, ":"); i > 0 && isCredential(name) {
			omitted = append(omitted, name)
		} else {
			rest = append(append(rest, line...), "\r\n"...)
		}
	}
	slices.Sort(omitted)
	return append(append(rest, "\r\n"...), body...), slices.Compact(omitted)
}

// repeats reports whether a submission has the same request as an earlier one. Only the headers that say where it
// goes and who sends it are compared, since a sender may stamp each try with its own time, id or signature.
func (s *Submission) repeats(earlier []byte) bool {
	a, errA := decode(earlier)
	b, errB := decode(s.Request)
	// A route's hosts may be those of different tenants. Any other address is ours, and may change at a restart.
	sameHost := s.Route == "" || hostName(a.Host) == hostName(b.Host)
	return errA == nil && errB == nil && sameHost && a.Method == b.Method && a.Path == b.Path &&
		bytes.Equal(a.Body, b.Body) &&
		maps.EqualFunc(identity(s.Caller, a.Header), identity(s.Caller, b.Header), slices.Equal)
}

func hostName(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func identity(caller string, header http.Header) http.Header {
	// A route that has named the caller from its token lets it repeat a request with a newer token.
	if caller != "" && header["X-Api-Key"] == nil {
		header.Del("Authorization")
	}
	// The URL that the caller used has the parameters of a route's path.
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return !isCredential(name) && name != "X-Fission-Full-Url"
	})
	return header
}
