package executor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// Check fails unless an instance answers a GET of path with 2xx or, if path is "", a GET of / with no 5xx.
type Check func(ctx context.Context, instance driver.Instance, load *driver.Load, path string) error

// maxCheckBody is how much of a failed check's answer is shown.
const maxCheckBody = 500

// transportTo takes every request to one instance.
func transportTo(instance driver.Instance) *http.Transport {
	network := "tcp"
	if strings.HasPrefix(instance.Address, "/") {
		network = "unix"
	}
	return &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, instance.Address)
	}}
}

// checkOverHTTP calls the instance directly, as no router knows it yet.
func checkOverHTTP(ctx context.Context, instance driver.Instance, load *driver.Load, path string) error {
	fn, byDefault := load.Function, path == ""
	path = cmp.Or(path, "/")
	ctx, cancel := context.WithTimeout(ctx, fn.Spec.Timeout())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"X-Fission-Function-Name": {fn.Name}, "X-Fission-Function-Namespace": {fn.Namespace},
		"X-Fission-Function-Uid": {string(fn.UID)}, "X-Fission-Function-Resourceversion": {fn.ResourceVersion},
		"X-Fission-Full-Url": {path}, "User-Agent": {"fission-check"}, "X-Forwarded-Proto": {"http"},
	}
	transport := transportTo(instance)
	transport.DisableKeepAlives = true
	response, err := transport.RoundTrip(request)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("got no answer within %s (--fntimeout)", fn.Spec.Timeout())
	} else if err != nil {
		return fmt.Errorf("got no answer: %w", err)
	}
	defer response.Body.Close()
	if class := response.StatusCode / 100; class == 2 || byDefault && class != 5 {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxCheckBody))
	detail := cmp.Or(api.FailureCause(response), strings.ToValidUTF8(string(body), ""))
	return fmt.Errorf("answered %s\n%s", response.Status, detail)
}
