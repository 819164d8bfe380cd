package dev

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// followRequests shows the project's requests. As it lasts for the whole session, it is
// also what notices that the cluster has gone, and that it is back.
func (s *session) followRequests(ctx context.Context) {
	for {
		err := s.streamRequests(ctx)
		if ctx.Err() != nil {
			return
		}
		s.fail("lost the cluster, and waiting for it", err)
		for err != nil {
			if !invoke.Pause(ctx) {
				return
			}
			var client *api.Client
			if client, err = s.Reconnect(ctx); err == nil {
				_, err = client.Info(ctx)
			}
			if s.Token != nil && apierrors.IsUnauthorized(err) { // No wait brings a user's token back.
				s.refusal = err
				s.quit()
				return
			}
		}
		s.say("%s", term.Dim("the cluster is back"))
		s.deployAgain()
	}
}

func (s *session) streamRequests(ctx context.Context) error {
	client, err := s.Client(ctx)
	if err != nil {
		return err
	}
	for request, err := range client.WatchRequests(ctx, "") {
		if err != nil {
			return err
		}
		target, _ := api.ParseTarget(request.Function)
		if slices.ContainsFunc(s.endpoints(),
			func(e endpoint) bool { return e.reaches(request.Namespace, target.Function) }) {
			s.showRequest(request)
		}
	}
	return errors.New("the server ended the connection")
}

func (s *session) showRequest(request api.Request) {
	note := milliseconds(time.Duration(request.Seconds * float64(time.Second)))
	if request.Cold {
		note += ", cold start"
	}
	if len(s.endpoints()) > 1 {
		note = request.Function + ", " + note
	}
	s.say("%s %s %s %s", request.Method, term.OneLine(request.Path),
		statusStyle(request.Status)(strconv.Itoa(request.Status)), term.Dim(note))
}

func statusStyle(status int) func(string) term.Styled {
	switch {
	case status >= http.StatusInternalServerError:
		return term.Red
	case status >= http.StatusBadRequest:
		return term.Yellow
	}
	return term.Green
}

func milliseconds(took time.Duration) string {
	switch {
	case took < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", took.Seconds()*1000)
	case took < 2*time.Second:
		return fmt.Sprintf("%d ms", took.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", took.Seconds())
}
