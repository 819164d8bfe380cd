// Package invoke calls functions and reads their logs, for the commands that show either.
package invoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Print calls a function and prints the body of its answer. From status 400 up it prints nothing,
// and fails with the cause.
func Print(ctx context.Context, s *session.Session, target api.Target, request api.Call) error {
	client, err := s.Client(ctx)
	if err != nil {
		return err
	}
	began := s.Now()
	stop := s.IO.Busy("Waiting for " + target.String())
	response, err := client.Invoke(ctx, s.Namespace(), target, request)
	stop()
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return explain(ctx, client, s.Namespace(), target, response, began)
	}
	if id := response.Header.Get(api.CallIDHeader); id != "" && response.StatusCode == http.StatusAccepted {
		defer s.IO.Notef("Stored. See how it goes with: fission call get %s", id)
	} else if location := response.Header.Get("Location"); location != "" {
		s.IO.Notef("%s, Location: %s", response.Status, location)
	}
	if err := s.IO.Copy(response.Body); err != nil {
		return fmt.Errorf("the answer broke off: %w\nSee why with: fission fn logs %s", err, target.Function)
	}
	return nil
}

// explain turns a failed call into its status, its cause, and what the function printed meanwhile.
func explain(
	ctx context.Context, client *api.Client, namespace string, target api.Target, response *http.Response, began time.Time,
) error {
	cause := api.FailureCause(response)
	if cause != "" && response.StatusCode == http.StatusNotFound {
		return errors.New(cause)
	}
	if cause == "" {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		cause = string(body)
		// Only a call that the API has admitted gets an id.
		var refusal metav1.Status
		if response.Header.Get(api.RequestIDHeader) == "" && json.Unmarshal(body, &refusal) == nil &&
			refusal.Status == metav1.StatusFailure {
			return &apierrors.StatusError{ErrStatus: refusal}
		}
	}
	report := strings.TrimSpace(fmt.Sprintf("function %q answered %s\n%s", target, response.Status, cause))
	id := response.Header.Get(api.RequestIDHeader)
	heading := "Request " + id + " failed:"
	var printed []string
	for line, err := range client.Logs(ctx, namespace, target.Function, api.LogOptions{Tail: 40}) {
		// The log repeats a stack trace, under a line that names the request.
		repeated := line.Text == heading || strings.Contains(cause, strings.TrimSpace(line.Text)) ||
			cause != "" && strings.HasSuffix(line.Text, ": "+view.FirstLine(cause))
		ours := !line.Platform && (line.RequestID == id || line.RequestID == "")
		if err == nil && ours && !repeated && !line.Time.Before(began) {
			printed = append(printed, "  "+line.Text)
		}
	}
	if len(printed) > 0 {
		report += "\nIts log:\n" + strings.Join(printed, "\n")
	}
	if id != "" {
		report += "\nSee more with: fission inspect " + id
	}
	return errors.New(report)
}
