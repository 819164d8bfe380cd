package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Headers of the controller's REST API. Warnings and errors are query-escaped.
const (
	// TokenHeader carries the credential. Authorization stays free for the functions
	// that are called through the controller, and for proxies in between.
	TokenHeader = "X-Fission-Token"
	// WarningHeader tells of something that was stored but will not work as it asks.
	WarningHeader = "X-Fission-Warning"
	// ErrorHeader holds the cause of a failed call, such as a stack trace. Only
	// callers with a credential get it.
	ErrorHeader = "X-Fission-Error"
	// UnsentHeader comes with ErrorHeader when no instance has received the request,
	// so that it is safe to send again. Its value is "true".
	UnsentHeader = "X-Fission-Unsent"
)

// Client calls a controller. What the controller refuses comes back as an error that
// the functions of k8s.io/apimachinery/pkg/api/errors recognise, such as IsNotFound.
type Client struct {
	// URL is the controller's address, without a trailing slash.
	URL   string
	Token string
	// Transport defaults to http.DefaultTransport.
	Transport http.RoundTripper
	// Warn, if set, receives the warnings of each write.
	Warn func(message string)
}

// Info describes the installation.
func (c *Client) Info(ctx context.Context) (ServerInfo, error) {
	var info ServerInfo
	err := c.call(ctx, http.MethodGet, "/v2/info", nil, nil, &info)
	return info, err
}

func (c *Client) newRequest(
	ctx context.Context, method, path string, query url.Values, body io.Reader,
) (*http.Request, error) {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	// Told the length of a large body first, the server can refuse it before it is sent.
	if sized, ok := body.(interface{ Size() int64 }); ok && err == nil && request.ContentLength == 0 &&
		sized.Size() > MaxLiteralSize {
		request.ContentLength = sized.Size()
		request.Header.Set("Expect", "100-continue")
	}
	return request, err
}

// roundTrip follows no redirect, so that the token goes nowhere but to the controller.
func (c *Client) roundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set(TokenHeader, c.Token)
	client := http.Client{
		Transport:     c.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return client.Do(request)
}

// open returns the body of a successful answer.
func (c *Client) open(
	ctx context.Context, method, path string, query url.Values, body io.Reader,
) (io.ReadCloser, error) {
	request, err := c.newRequest(ctx, method, path, query, body)
	if err != nil {
		return nil, err
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, responseError(response)
	}
	for _, escaped := range response.Header.Values(WarningHeader) {
		if warning, err := url.QueryUnescape(escaped); err == nil && c.Warn != nil {
			c.Warn(warning)
		}
	}
	return response.Body, nil
}

func responseError(response *http.Response) error {
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return err
	}
	return statusError(response, text)
}

func statusError(response *http.Response, text []byte) error {
	var status metav1.Status
	if json.Unmarshal(text, &status) != nil || status.Message == "" {
		status = metav1.Status{
			Status:  metav1.StatusFailure,
			Code:    int32(response.StatusCode),
			Message: strings.TrimSpace(fmt.Sprintf("the server answered %s %s", response.Status, text)),
		}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// call sends in and decodes the answer into out, as JSON. Either may be nil.
func (c *Client) call(ctx context.Context, method, path string, query url.Values, in, out any) error {
	var request bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&request).Encode(in); err != nil {
			return err
		}
	}
	body, err := c.open(ctx, method, path, query, &request)
	if err != nil {
		return err
	}
	defer body.Close()
	answer, err := io.ReadAll(body)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(answer, out)
}

// stream yields each JSON value of an answer as it arrives. An error is the last thing yielded.
func stream[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		body, err := c.open(ctx, http.MethodGet, path, query, nil)
		if err != nil {
			yield(none, err)
			return
		}
		defer body.Close()
		for decoder := json.NewDecoder(body); ; {
			var value T
			err := decoder.Decode(&value)
			if errors.Is(err, io.EOF) || !yield(value, err) || err != nil {
				return
			}
		}
	}
}

func inNamespace(namespace string) url.Values { return url.Values{"namespace": {namespace}} }
