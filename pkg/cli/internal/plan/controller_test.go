package plan

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// controller holds objects in memory and checks nothing. The tests in test/e2e apply specs to real ones.
type controller struct {
	mu      sync.Mutex
	objects map[api.Key]api.Object
	changes int
}

func newController() *controller { return &controller{objects: map[api.Key]api.Object{}} }

func (c *controller) client() *api.Client { return &api.Client{URL: "http://controller", Transport: c} }

func (c *controller) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, err := c.serve(request)
	answer := httptest.NewRecorder()
	err = errors.Join(err, json.NewEncoder(answer).Encode(value))
	return answer.Result(), err
}

func (c *controller) serve(request *http.Request) (any, error) {
	for _, kind := range specdir.Kinds() {
		if name, ok := strings.CutPrefix(request.URL.Path, kind.Path()); ok {
			return c.read(kind, request.URL.Query().Get("namespace"), strings.TrimPrefix(name, "/")), nil
		}
	}
	var change struct{ Writes []api.Write }
	err := json.NewDecoder(request.Body).Decode(&change)
	for _, write := range change.Writes {
		c.objects[api.KeyOf(write.Object)] = write.Object
		if write.Action == api.Delete {
			delete(c.objects, api.KeyOf(write.Object))
		}
	}
	c.changes++
	return struct{}{}, err
}

func (c *controller) read(kind api.Kind, namespace, name string) any {
	var list []api.Object
	for key, obj := range c.objects {
		if key.Kind == kind && (namespace == "" || namespace == key.Namespace) {
			list = append(list, obj)
			if key.Name == name {
				return obj
			}
		}
	}
	return list
}
