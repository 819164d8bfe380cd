package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Retry repeats an attempt until it succeeds. After the timeout it returns the last attempt's error.
func Retry(ctx context.Context, interval, timeout time.Duration, attempt func(context.Context) error) (last error) {
	err := wait.PollUntilContextTimeout(ctx, interval, timeout, true, func(ctx context.Context) (bool, error) {
		last = attempt(ctx)
		return last == nil, nil
	})
	if ctx.Err() != nil {
		return err
	}
	return last
}
