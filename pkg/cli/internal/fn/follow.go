package fn

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
)

// logPosition is how far a log has been shown, so that a second reading can skip that much.
type logPosition struct {
	// start is the time before which no line was asked for.
	start time.Time
	// last is the time of each instance's latest line.
	last map[string]time.Time
}

func (p *logPosition) isPast(line api.LogLine) bool {
	return line.Time.Before(p.start) || !line.Time.After(p.last[line.Instance])
}

func (p *logPosition) advance(line api.LogLine) {
	if line.Time.Before(p.start) {
		p.start = line.Time
	}
	p.last[line.Instance] = line.Time
}

// follow prints each line once, through restarts of the server, until it is interrupted or refused.
func (o *logsOptions) follow(ctx context.Context, client *api.Client) error {
	info, err := client.Info(ctx)
	if err != nil {
		return err
	}
	position, options := &logPosition{info.Time, map[string]time.Time{}}, o.LogOptions
	for resumed := false; ; resumed, options.Tail = true, -1 {
		for line, err := range client.Logs(ctx, o.Namespace(), o.name, options) {
			switch {
			case isRefusal(err):
				return err
			case err != nil, resumed && position.isPast(line):
				continue
			}
			position.advance(line)
			if err := o.print(line); err != nil {
				return err
			}
		}
		if client, err = o.awaitServer(ctx); err != nil {
			return err
		}
	}
}

func (o *logsOptions) awaitServer(ctx context.Context) (*api.Client, error) {
	for tries := 0; ; tries++ {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
		client, err := o.Reconnect(ctx)
		if err == nil {
			_, err = client.Info(ctx)
		}
		if err == nil || isRefusal(err) {
			return client, err
		}
		if tries == 0 && ctx.Err() == nil {
			o.IO.Notef("Waiting for the server to come back: %s", firstLine(err.Error()))
		}
	}
}

// isRefusal tells an answer that asking again will not change from a lost connection.
func isRefusal(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)
}
