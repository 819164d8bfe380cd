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

// controller holds objects in memory, refuses what a real one does, and can be cut off.
// The tests in test/e2e apply specs to real ones.
type controller struct {
	mu      sync.Mutex
	objects map[specdir.Key]api.Object
	// writesLeft is how many more writes get through. Negative means all.
	writesLeft int
	// written is called after each write.
	written func()
}

func newController() *controller {
	return &controller{objects: map[specdir.Key]api.Object{}, writesLeft: -1, written: func() {}}
}

func (c *controller) client() *api.Client { return &api.Client{URL: "http://controller", Transport: c} }

func (c *controller) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, kind := range specdir.Kinds() {
		if name, ok := strings.CutPrefix(request.URL.Path, kind.Path()); ok {
			key := specdir.Key{Kind: kind, Reference: api.Reference{Namespace: request.URL.Query().Get("namespace"), Name: strings.TrimPrefix(name, "/")}}
			value, err := c.serve(request, key)
			answer := httptest.NewRecorder()
			if err := errors.Join(err, json.NewEncoder(answer).Encode(value)); err != nil {
				return nil, err
			}
			return answer.Result(), nil
		}
	}
	return nil, errors.New("no such path")
}

func (c *controller) serve(request *http.Request, key specdir.Key) (any, error) {
	if request.Method == http.MethodGet {
		return c.read(key), nil
	}
	if c.writesLeft == 0 {
		return nil, errors.New("cut off")
	}
	c.writesLeft--
	defer c.written()
	if request.Method == http.MethodDelete {
		return nil, c.remove(key)
	}
	obj := key.Kind.New()
	if err := json.NewDecoder(request.Body).Decode(obj); err != nil {
		return nil, err
	}
	if route, ok := obj.(*api.HTTPTrigger); ok && !request.URL.Query().Has(string(api.Force)) {
		for key, other := range c.objects {
			if other, ok := other.(*api.HTTPTrigger); ok && key != specdir.KeyOf(route) && other.Spec.Overlaps(&route.Spec) {
				return nil, errors.New("overlap with " + key.String())
			}
		}
	}
	c.objects[specdir.KeyOf(obj)] = obj
	return obj, nil
}

func (c *controller) read(key specdir.Key) any {
	if key.Name != "" {
		return c.objects[key]
	}
	var list []api.Object
	for other, obj := range c.objects {
		if other.Kind == key.Kind && (key.Namespace == "" || key.Namespace == other.Namespace) {
			list = append(list, obj)
		}
	}
	return list
}

func (c *controller) remove(key specdir.Key) error {
	for user, obj := range c.objects {
		for _, link := range specdir.Links(obj) {
			if user.Kind == api.KindFunction && link.To == key {
				return errors.New("in use by " + user.String())
			}
		}
	}
	delete(c.objects, key)
	return nil
}
