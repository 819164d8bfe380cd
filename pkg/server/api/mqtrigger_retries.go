package api

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// DefaultRetryFor is the RetryFor of a queue trigger that the command line makes without --maxretries.
const DefaultRetryFor = "30m"

// Attempts is how often a valid trigger tries a message, the first time included. RetryFor becomes a count,
// so that the time for which a trigger is paused or the server is down takes nothing from it.
func (s *MessageQueueTriggerSpec) Attempts() int {
	left, _ := time.ParseDuration(s.RetryFor)
	attempts := s.MaxRetries + 1
	for wait := time.Second; left > 0 && wait < time.Minute; wait *= 2 {
		left -= wait
		attempts++
	}
	return attempts + int((max(left, 0)+time.Minute-1)/time.Minute)
}

func (s *MessageQueueTriggerSpec) validateRetryFor(path *field.Path) field.ErrorList {
	if s.RetryFor == "" {
		return nil
	}
	period, _ := time.ParseDuration(s.RetryFor)
	return append(
		check(period >= time.Second && period <= 168*time.Hour, path, s.RetryFor, `must be a duration from "1s" to "168h"`),
		check(s.MaxRetries == 0, path, s.RetryFor, "give either this or maxRetries")...)
}
