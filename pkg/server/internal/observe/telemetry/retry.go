package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// retryFor bounds the time spent on one batch, during which newer data waits in its queue.
const retryFor = 30 * time.Second

// transient is a failure after which OTLP asks for another try.
type transient struct {
	error
	// retryAfter is the least wait that the collector has asked for.
	retryAfter time.Duration
}

func retry(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, retryFor)
	defer cancel()
	backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 5}
	for {
		err := attempt(ctx)
		failure, again := errors.AsType[transient](err)
		if !again {
			return err
		}
		select {
		case <-time.After(max(backoff.Step(), failure.retryAfter)):
		case <-ctx.Done():
			return err
		}
	}
}

// refusal is nil if the collector has taken a batch. It needs the response's trailers.
func (c *client) refusal(response *http.Response) error {
	field := func(name string) string {
		if value := response.Trailer.Get(name); value != "" {
			return value
		}
		return response.Header.Get(name)
	}
	code := field("Grpc-Status")
	if response.StatusCode < http.StatusMultipleChoices && (!c.overGRPC || code == "0") {
		return nil
	}
	err := fmt.Errorf("%s answered %s %s", response.Request.URL.Host, response.Status, field("Grpc-Message"))
	// These are the OTLP specification's. gRPC's are CANCELLED, DEADLINE_EXCEEDED, ABORTED, OUT_OF_RANGE,
	// UNAVAILABLE and DATA_LOSS.
	if slices.Contains([]int{429, 502, 503, 504}, response.StatusCode) ||
		slices.Contains([]string{"1", "4", "10", "11", "14", "15"}, code) {
		return transient{err, retryAfter(response.Header.Get("Retry-After"))}
	}
	return err
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(header, 10, 32)
	return time.Duration(seconds) * time.Second
}
