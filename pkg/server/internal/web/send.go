package web

import (
	"encoding/json"
	"io"
	"iter"
	"log/slog"
	"net/http"
)

// framing is what stands around and between the JSON values of a long answer.
type framing struct{ contentType, open, between, close string }

// SendArray answers with a JSON array that may be long.
func SendArray[T any](w http.ResponseWriter, values iter.Seq2[T, error]) error {
	return send(w, framing{"application/json", "[", ",", "]\n"}, values)
}

// SendLines answers with JSON values, one a line.
func SendLines[T any](w http.ResponseWriter, values iter.Seq2[T, error]) error {
	return send(w, framing{contentType: "application/x-ndjson"}, values)
}

// send writes values as they are read. After a late error
// it breaks the connection, so that no part passes for the whole.
func send[T any](w http.ResponseWriter, f framing, values iter.Seq2[T, error]) error {
	w.Header().Set("Content-Type", f.contentType)
	encoder, begun := json.NewEncoder(w), false
	for value, err := range values {
		switch {
		case err != nil && !begun:
			return err
		case err != nil:
			slog.Error("cannot read the rest of an answer", "error", err)
			panic(http.ErrAbortHandler)
		case begun:
			_, _ = io.WriteString(w, f.between)
		default:
			_, _ = io.WriteString(w, f.open)
		}
		begun = true
		if encoder.Encode(value) != nil {
			panic(http.ErrAbortHandler)
		}
	}
	if !begun {
		_, _ = io.WriteString(w, f.open)
	}
	_, _ = io.WriteString(w, f.close) // A caller that has left needs no error.
	return nil
}
