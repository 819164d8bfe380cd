package keyed

import (
	"fmt"
	"log/slog"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The codes that clients of the controller's API recognise.
const (
	alreadyExists = string(metav1.StatusReasonAlreadyExists)
	conflict      = string(metav1.StatusReasonConflict)
)

// refusal is an error in the form that functions get.
type refusal struct {
	Message string `json:"error"`
	Code    string `json:"code"`
	status  int
}

func refuse(status int, code, format string, args ...any) error {
	return &refusal{fmt.Sprintf(format, args...), code, status}
}

func (r *refusal) Error() string { return r.Message }

// Status is the form that users get.
func (r *refusal) Status() metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Code: int32(r.status), Reason: metav1.StatusReason(r.Code)}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "bad_request", format, args...)
}

// unavailable leaves the cause to the log, as it may name the address of NATS with its credentials.
func unavailable(cause error) error {
	slog.Warn("keyed state is unavailable", "error", cause)
	return refuse(http.StatusServiceUnavailable, "capability_unavailable",
		"the store of keyed state is unavailable, and a write may or may not be stored; the controller's log has the cause")
}
