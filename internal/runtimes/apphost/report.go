package apphost

import (
	"math"
	"net/http"

	"fission.local/fission/internal/procgroup"
)

// server passes requests to the app, and tells the agent what the app's ports mean for it.
type server struct {
	http.Handler
	app *app
}

// Report has something to say only where ports could not be redirected.
func (s server) Report() map[string]any {
	report := map[string]any{}
	if s.app.redirected.Load() {
		return report
	}
	if s.app.chosen != s.app.port {
		report["requests"] = math.MaxInt32 // A second instance could not have the port, so this one takes all.
	}
	for _, address := range procgroup.Listening() {
		if address.Port() == s.app.chosen && !address.Addr().Unmap().IsLoopback() {
			report["exposed"] = address.String()
		}
	}
	return report
}
