// Package web is what the components' HTTP APIs have in common: credentials, JSON
// answers, errors, and serving until told to stop.
package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Handler is an HTTP handler that may fail before it has written anything. An error
// from the Kubernetes API or from Errorf keeps its status; any other is a 500.
type Handler func(w http.ResponseWriter, r *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	status := StatusOf(err)
	Refuse(w, r, int(status.Code), status)
}

// Refuse answers with a value, to a request whose body may not have been read.
func Refuse(w http.ResponseWriter, r *http.Request, code int, value any) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	_ = JSON(w, code, value)
	// Closing on a caller that is still sending would give it a broken pipe in place of the answer.
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(2 * time.Second))
	_, _ = io.Copy(io.Discard, r.Body)
}

// StatusOf is how an error reaches the caller.
func StatusOf(err error) metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError}
	if known := apierrors.APIStatus(nil); errors.As(err, &known) {
		status = known.Status()
	}
	status.Message = err.Error()
	return status
}

// Errorf makes an error that reaches the caller with a status code.
func Errorf(code int32, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Message: fmt.Sprintf(format, args...),
	}}
}

// JSON answers with a value.
func JSON(w http.ResponseWriter, code int, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(code)
	_, _ = w.Write(append(text, '\n')) // A caller that has left needs no error.
	return nil
}

// Decode reads a request's JSON body, of at most limit bytes.
func Decode(w http.ResponseWriter, r *http.Request, limit int64, value any) error {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit)).Decode(value)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return Errorf(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d bytes", limit)
	}
	if err != nil {
		return Errorf(http.StatusBadRequest, "the request is not the JSON that was expected: %v", err)
	}
	return nil
}

// Stream is an answer made of JSON values, one a line.
type Stream struct {
	encoder *json.Encoder
	control *http.ResponseController
}

// NewStream begins the answer.
func NewStream(w http.ResponseWriter) Stream {
	w.Header().Set("Content-Type", "application/x-ndjson")
	stream := Stream{json.NewEncoder(w), http.NewResponseController(w)}
	stream.Flush()
	return stream
}

// Send buffers a value, and reports whether the caller is still there.
func (s Stream) Send(value any) bool { return s.encoder.Encode(value) == nil }

// Flush delivers what has been sent, and reports whether the caller is still there.
func (s Stream) Flush() bool { return s.control.Flush() == nil }
