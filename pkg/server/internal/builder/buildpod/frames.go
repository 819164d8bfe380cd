package buildpod

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// errLost marks a failure of the pod, and not of the build.
var errLost = errors.New("lost the builder pod")

// frame is a line of JSON in the agent's answer. The last is Done, with an Error if the build failed.
type frame struct {
	Log []byte `json:"log,omitempty"`
	// ArtifactBytes follow the line as they are. Decoding them from JSON would take longer than a quick build.
	ArtifactBytes int64  `json:"artifactBytes,omitempty"`
	Done          bool   `json:"done,omitempty"`
	Error         string `json:"error,omitempty"`
}

// sendFrame writes a frame and the bytes that follow it, at once.
func sendFrame(w http.ResponseWriter, f frame, following []byte) error {
	encodeErr := json.NewEncoder(w).Encode(f)
	_, writeErr := w.Write(following)
	if errors.Join(encodeErr, writeErr, http.NewResponseController(w).Flush()) != nil {
		return errors.New("the controller has disconnected")
	}
	return nil
}

type logWriter struct{ answer http.ResponseWriter }

func (w logWriter) Write(data []byte) (int, error) {
	return len(data), sendFrame(w.answer, frame{Log: data}, nil)
}

type artifactWriter struct{ answer http.ResponseWriter }

func (w artifactWriter) Write(data []byte) (int, error) {
	return len(data), sendFrame(w.answer, frame{ArtifactBytes: int64(len(data))}, data)
}

// answerReader marks the failures of an answer, whose end is one too, as they differ from those of a writer.
type answerReader struct{ answer io.Reader }

func (r answerReader) Read(data []byte) (int, error) {
	n, err := r.answer.Read(data)
	if err != nil {
		err = fmt.Errorf("%w: %w", errLost, err)
	}
	return n, err
}

// relay passes on a build's output and result, and returns how it ended.
func relay(answer io.Reader, log, artifact io.Writer) error {
	frames, piece := bufio.NewReader(answerReader{answer}), make([]byte, pieceBytes)
	for {
		line, err := frames.ReadBytes('\n')
		if err != nil {
			return err
		}
		var next frame
		if err := json.Unmarshal(line, &next); err != nil {
			return fmt.Errorf("%w: %w", errLost, err)
		}
		switch {
		case next.Error != "":
			return errors.New(next.Error)
		case next.Done:
			return nil
		case len(next.Log) > 0:
			_, err = log.Write(next.Log)
		default:
			_, err = io.CopyBuffer(artifact, io.LimitReader(frames, next.ArtifactBytes), piece)
		}
		if err != nil {
			return err
		}
	}
}
