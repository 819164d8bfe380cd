package https

import (
	"context"
	"net/http"
	"time"

	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/web"
)

// pollTime is the longest that a request for the listing waits for a change.
const pollTime = 20 * time.Second

// Routes are the Manager's part of the controller's API. Its waiting requests end with ctx.
func (m *Manager) Routes(ctx context.Context) apiserver.Routes {
	return apiserver.Routes{
		"GET " + certificatesPath: web.Until(ctx, web.Handler(m.serveListing)),
		"GET " + challengePath: web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return web.JSON(w, http.StatusOK, answerTo(r.URL.Query().Get("host"), r.URL.Query().Get("path")))
		}),
		"GET /v2/certificate": web.Handler(func(w http.ResponseWriter, _ *http.Request) error {
			m.mu.Lock()
			state := m.apiHost
			m.mu.Unlock()
			return web.JSON(w, http.StatusOK, state)
		}),
	}
}

// serveListing answers once the version is another than the caller has, or else with null.
func (m *Manager) serveListing(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), pollTime)
	defer cancel()
	for {
		published := m.published.Next()
		m.mu.Lock()
		latest := m.listing
		m.mu.Unlock()
		if latest != nil && latest.Version != r.URL.Query().Get("after") {
			return web.JSON(w, http.StatusOK, latest)
		}
		select {
		case <-published:
		case <-ctx.Done():
			return web.JSON(w, http.StatusOK, nil)
		}
	}
}
