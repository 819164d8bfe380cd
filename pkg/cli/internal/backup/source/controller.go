package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Controller is the REST API that Fission had up to v1.19.
type Controller struct{ url string }

// NewController adds the "http://" that an address may lack.
func NewController(address string) *Controller {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return &Controller{strings.TrimRight(address, "/")}
}

// answerError is an answer other than 200. Its text is plain, and one line long.
type answerError struct {
	request string
	status  int
	text    string
}

func (e *answerError) Error() string {
	return fmt.Sprintf("the old controller answered %s with %d %q", e.request, e.status, e.text)
}

func isNotFound(err error) bool {
	var answer *answerError
	return errors.As(err, &answer) && answer.status == http.StatusNotFound
}

func (c *Controller) open(ctx context.Context, method, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, nil)
	if err != nil {
		return nil, fmt.Errorf("the old controller's address is not a URL: %w", errors.Unwrap(err))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reaching the old controller at %s: %w", download.Shown(c.url), errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return nil, &answerError{method + " " + request.URL.Path, response.StatusCode, strings.TrimSpace(string(text))}
	}
	return response.Body, nil
}

func (c *Controller) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.open(ctx, http.MethodGet, path)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, snapshot.MaxObjectsBytes)).Decode(into); err != nil {
		return fmt.Errorf("%s does not answer GET %s as a Fission controller does: %w", download.Shown(c.url), path, err)
	}
	return nil
}

// Document tells the controller's API version by which of them answers.
func (c *Controller) Document(ctx context.Context, namespace string) (*legacy.Document, error) {
	d := legacy.NewDocument()
	err := c.get(ctx, "/v1/environments", new([]json.RawMessage))
	switch {
	case isNotFound(err):
		err = c.readV2(ctx, d, namespace)
	case err == nil && namespace != "" && namespace != metav1.NamespaceDefault:
		err = fmt.Errorf("this is Fission v0.1, which has no namespace %q; leave out -n", namespace)
	case err == nil:
		err = c.readV01(ctx, d)
	}
	return d, err
}

func (c *Controller) readV2(ctx context.Context, d *legacy.Document, namespace string) error {
	var home struct {
		Version string
		Build   struct{ Version string }
	}
	_ = c.get(ctx, "/", &home) // A controller that does not tell is taken for one of the TPR days.
	d.Release = cmp.Or(home.Version, home.Build.Version)
	d.Old = d.Release == ""
	for i, kind := range append(legacy.Kinds(), api.KindCanaryConfig) {
		var objects []json.RawMessage
		switch err := c.get(ctx, kind.Path(), &objects); {
		case isNotFound(err) && i == 0:
			return fmt.Errorf("%s is not a Fission controller: "+
				"it serves neither /v1 nor /v2 (the controller's usual node port is 31313)", download.Shown(c.url))
		case isNotFound(err) && kind == api.KindCanaryConfig:
		case err != nil:
			return fmt.Errorf("%w; if it cannot list its objects, read them from Kubernetes with --from-cluster", err)
		}
		// The old server ignores the namespace that it is asked for.
		d.Objects[kind] = slices.DeleteFunc(objects, func(raw json.RawMessage) bool {
			var obj struct{ Metadata struct{ Namespace string } }
			_ = json.Unmarshal(raw, &obj) // The conversion reports what cannot be read.
			return namespace != "" && cmp.Or(obj.Metadata.Namespace, metav1.NamespaceDefault) != namespace
		})
	}
	return nil
}

// Get always fails.
func (c *Controller) Get(context.Context, snapshot.ID) (api.Object, error) { return nil, ErrNoSettings }

// Storage passes an archive's id to the controller's storage proxy.
func (c *Controller) Storage(ctx context.Context, address *url.URL) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, "/proxy/storage/v1/archive?id="+url.QueryEscape(address.Query().Get("id")))
}

// DeleteTPRs needs a controller of Fission 0.4.
func (c *Controller) DeleteTPRs(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.open(ctx, http.MethodDelete, "/v2/deleteTpr")
	if isNotFound(err) {
		return errors.New("only the controller of Fission 0.4 deletes TPRs; go through Kubernetes with --from-cluster")
	} else if err != nil {
		return err
	}
	return body.Close()
}
