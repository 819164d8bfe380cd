package server

import (
	"context"
	"errors"
)

// RunInPod is the program inside a pod. The first argument names its role: a component,
// or one of the jobs that the program has in a function's pod.
func RunInPod(_ context.Context, _ []string) error {
	return errors.ErrUnsupported
}
