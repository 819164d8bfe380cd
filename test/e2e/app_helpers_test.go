package e2e

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// writeProject writes files into a new folder.
func writeProject(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		save(t, filepath.Join(dir, name), text)
	}
	return dir
}

// deployedApp is a deployed folder, whose function is named after the test's namespace.
type deployedApp struct {
	url string
	// log is what the command printed as it worked.
	log    string
	client *http.Client
}

func (c *cluster) tryDeployApp(dir string, flags ...string) (*deployedApp, error) {
	var log strings.Builder
	command := c.command(append([]string{"deploy", dir, "--name", c.namespace, "-o", "json"}, flags...)...)
	command.Stderr = &log
	output, err := command.Output()
	var deployed struct{ URL string }
	if err == nil {
		err = json.Unmarshal(output, &deployed)
	}
	if err != nil {
		return nil, fmt.Errorf("fission deploy: %w\n%s", err, &log)
	}
	// Not every resolver knows that NAME.localhost is this machine.
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(c.routerURL, "http://"))
	}
	transport := &http.Transport{DialContext: dial, DisableKeepAlives: true}
	return &deployedApp{strings.TrimSuffix(deployed.URL, "/"), log.String(), &http.Client{Transport: transport}}, nil
}

func (c *cluster) deployApp(t *testing.T, dir string, flags ...string) *deployedApp {
	t.Helper()
	app, err := c.tryDeployApp(dir, flags...)
	must(t, err)
	return app
}

// open sends a request such as "GET /a", with headers as pairs of name and value.
func (a *deployedApp) open(t *testing.T, line string, body io.Reader, headers ...string) *http.Response {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, a.url+path, body)
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := a.client.Do(request)
	must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func wantAnswer(t *testing.T, response *http.Response, status int, parts ...string) string {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s: got %d and %v, want %d\n%.500s", response.Request.URL, response.StatusCode, err, status, body)
	}
	wantParts(t, string(body), parts...)
	return string(body)
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.5000s", part, text)
		}
	}
}

func (a *deployedApp) dial(t *testing.T, path string) *websocket.Conn {
	t.Helper()
	//nolint:bodyclose // The WebSocket owns the body.
	ws, _, err := websocket.Dial(t.Context(), a.url+path, &websocket.DialOptions{HTTPClient: a.client})
	must(t, err)
	t.Cleanup(func() { _ = ws.CloseNow() })
	return ws
}

func wantMessage(t *testing.T, ws *websocket.Conn, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if _, got, err := ws.Read(ctx); err != nil || string(got) != want {
		t.Fatalf("the WebSocket gave %q and %v, want %q", got, err, want)
	}
}

// checkHTTP calls the routes that each sample app has.
func (a *deployedApp) checkHTTP(t *testing.T, uploadBytes int) {
	t.Helper()
	origin := a.open(t, "PATCH /origin", nil, "X-Forwarded-For", "192.0.2.1", "X-Forwarded-Proto", "https")
	client, link, _ := strings.Cut(wantAnswer(t, origin, 200), " ")
	own, _ := url.Parse(a.url + "/origin")
	own.Scheme = "https"
	if _, err := netip.ParseAddr(client); err != nil || client == "192.0.2.1" || link != own.String() {
		t.Errorf("the app saw the client %q at %s, want the router's peer at %s", client, link, own)
	}
	if cookies := a.open(t, "GET /cookies", nil).Cookies(); len(cookies) != 2 {
		t.Errorf("got the cookies %v, want two", cookies)
	}

	var form bytes.Buffer
	content, writer := bytes.Repeat([]byte("\x00\xff\r\n"), uploadBytes/4), multipart.NewWriter(&form)
	part, _ := writer.CreateFormFile("file", "data.bin")
	_, _ = part.Write(content)
	must(t, writer.Close())
	sized, chunked := bytes.NewReader(form.Bytes()), io.MultiReader(&form)
	for _, body := range []io.Reader{sized, chunked} {
		upload := a.open(t, "POST /upload", body, "Content-Type", writer.FormDataContentType())
		wantAnswer(t, upload, 200, fmt.Sprintf("%x", sha256.Sum256(content)))
	}

	stream := bufio.NewReader(a.open(t, "GET /stream", nil).Body)
	first, _ := stream.ReadString('\n')
	wantAnswer(t, a.open(t, "GET /proceed", nil), 200)
	if rest, err := io.ReadAll(stream); err != nil || first+string(rest) != "first\nsecond\n" {
		t.Errorf("the stream gave %q, %q and %v", first, rest, err)
	}
}

func (a *deployedApp) checkWebSocket(t *testing.T) {
	t.Helper()
	ws := a.dial(t, "/shout")
	must(t, ws.Write(t.Context(), websocket.MessageText, []byte("héllo")))
	wantMessage(t, ws, "HÉLLO")
	must(t, ws.Close(websocket.StatusNormalClosure, ""))
}

func (c *cluster) awaitAppLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, func() error {
		if log := c.run(t, "fn", "logs", c.namespace); !strings.Contains(log, text) {
			return fmt.Errorf("%q is missing from the log:\n%s", text, log)
		}
		return nil
	})
}

func replaceIn(t *testing.T, file, old, replacement string) {
	t.Helper()
	text := string(contentOf(t, file))
	wantParts(t, text, old)
	save(t, file, strings.ReplaceAll(text, old, replacement))
}
