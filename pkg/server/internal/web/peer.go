package web

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/sendonce"
	"fission.local/fission/pkg/server/api"
)

// Transport reaches other components directly, whatever HTTP_PROXY says, and leaves
// encodings alone.
var Transport = &http.Transport{
	DialContext:         Dial,
	DisableCompression:  true,
	MaxIdleConnsPerHost: 64,
	IdleConnTimeout:     time.Minute,
}

// Peer is another component, and the credential that it wants.
type Peer struct {
	// URL has no trailing slash.
	URL   string
	Token string
}

// NewRequest prepares a request to the peer, for Transport.
func (p Peer) NewRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.URL+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set(api.TokenHeader, p.Token)
	return request, nil
}

// Open sends in as JSON and returns the body of a successful answer. What a Handler
// refused comes back as an *apierrors.StatusError; any other error is the network's.
func (p Peer) Open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := p.NewRequest(ctx, method, path, &body)
	if err != nil {
		return nil, err
	}
	response, err := Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	refusal := &apierrors.StatusError{}
	err = json.NewDecoder(response.Body).Decode(&refusal.ErrStatus)
	response.Body.Close()
	if err != nil || response.StatusCode == http.StatusUnauthorized {
		// After a restart a Service may lead, for a moment, to another pod that now has the peer's old
		// address. A connection that was kept would go on leading there.
		Transport.CloseIdleConnections()
	}
	if err != nil {
		return nil, Errorf(http.StatusBadGateway, "%s answered %s", request.URL.Host, response.Status)
	}
	return nil, refusal
}

// Call is Open with the answer decoded into out, unless that is nil.
func (p Peer) Call(ctx context.Context, method, path string, in, out any) error {
	body, err := p.Open(ctx, method, path, in)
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

// Proxy passes requests on to the peer, with its credential in place of the caller's and
// with the prefix from replaced by to. Name is what errors call the peer.
func (p Peer) Proxy(name, from, to string) http.Handler {
	return http.StripPrefix(from, Handler(func(w http.ResponseWriter, r *http.Request) error {
		target, err := url.Parse(p.URL + to + r.URL.EscapedPath())
		if err != nil {
			return err
		}
		target.RawQuery = r.URL.RawQuery
		proxy := httputil.ReverseProxy{
			Transport:     Transport,
			FlushInterval: -1,
			Rewrite: func(request *httputil.ProxyRequest) {
				request.Out.URL, request.Out.Host = target, ""
				sendonce.Guard(request.Out)
				request.Out.Header.Del(api.TokenHeader)
				if p.Token != "" {
					request.Out.Header.Set(api.TokenHeader, p.Token)
				}
			},
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
				err = Errorf(http.StatusBadGateway, "cannot reach %s: %v", name, cause)
			},
		}
		proxy.ServeHTTP(w, r)
		return err
	}))
}
