package invoke

import (
	"context"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// FollowLog yields each line of a function's log once, across lost connections, until ctx ends. It yields
// an error for each refusal and once when the server goes away, and tries again if the caller goes on.
func FollowLog(
	ctx context.Context, s *session.Session, namespace, function string, options api.LogOptions,
) iter.Seq2[api.LogLine, error] {
	return func(yield func(api.LogLine, error) bool) {
		var position *logPosition
		options.Follow = true
		for away := false; ctx.Err() == nil; Pause(ctx) {
			client, now, err := connect(ctx, s)
			if err != nil {
				if (!away || IsRefusal(err)) && ctx.Err() == nil && !yield(api.LogLine{}, err) {
					return
				}
				away = true
				continue
			}
			resumed := position != nil
			away = false
			if resumed {
				options.Tail = -1
			} else {
				position = &logPosition{now, map[string]time.Time{}}
			}
			for line, err := range client.Logs(ctx, namespace, function, options) {
				if err != nil && !IsRefusal(err) || err == nil && !position.advance(line, resumed) {
					continue
				}
				if !yield(line, err) {
					return
				}
			}
		}
	}
}

// connect returns a client that works, and the server's time. A server that has restarted may have moved.
func connect(ctx context.Context, s *session.Session) (client *api.Client, _ time.Time, err error) {
	var info api.ServerInfo
	for _, dial := range []func(context.Context) (*api.Client, error){s.Client, s.Reconnect} {
		if client, err = dial(ctx); err == nil {
			info, err = client.Info(ctx)
		}
		if err == nil {
			break
		}
	}
	return client, info.Time, err
}

// IsRefusal tells an answer that asking again will not change from a lost connection.
func IsRefusal(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)
}

// Pause waits before another try, and reports whether ctx still allows one.
func Pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Second):
		return true
	}
}

// logPosition is how far a log has been shown, so that a second reading can skip that much.
type logPosition struct {
	// start is the time before which no line was asked for.
	start time.Time
	// last is the time of each instance's latest line.
	last map[string]time.Time
}

// advance reports whether a line is to be shown. In a resumed reading, those that came before are not.
func (p *logPosition) advance(line api.LogLine, resumed bool) bool {
	if resumed && (line.Time.Before(p.start) || !line.Time.After(p.last[line.Instance])) {
		return false
	}
	if line.Time.Before(p.start) {
		p.start = line.Time
	}
	p.last[line.Instance] = line.Time
	return true
}
