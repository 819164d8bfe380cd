package trigger

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/api"
)

const (
	// commandTimeout keeps a command that hangs from costing its timer every later tick.
	commandTimeout = 24 * time.Hour
	// commandTail is how much of a command's last output stands for its answer. The function's log has all.
	commandTail = 512
)

var errCommandTooLong = fmt.Errorf("the command had not ended after %s, which is the limit", commandTimeout)

// RunCommand is Attempt for a command. The exit code 0 counts as the status 200, and any other as 500.
func (r Router) RunCommand(ctx context.Context, function api.Reference, task api.Task) (Answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errCommandTooLong)
	defer cancel()
	output := &procgroup.Tail{Size: commandTail}
	code, err := r.Run(ctx, function, task, api.TaskStreams{Out: output, Err: output})
	answer := Answer{Status: http.StatusOK, Body: []byte(output.String())}
	switch {
	case errors.Is(err, api.ErrTaskNotStarted):
		return Answer{}, fmt.Errorf("%w: %w", ErrNotDelivered, err)
	case errors.Is(err, errCommandTooLong):
		return Answer{}, err
	case err != nil:
		return Answer{}, interrupted{err}
	case code != 0:
		answer.Status = http.StatusInternalServerError
		return answer, fmt.Errorf("the command exited with code %d: %s", code, Brief(output.String()))
	}
	return answer, nil
}
