package api

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Streaming holds the limits that replace a function's timeout once its answer has begun.
type Streaming struct {
	// Protocol is "auto", "sse", "chunked" or "websocket". The router recognises each by itself.
	Protocol string `json:"protocol,omitempty"`
	// IdleTimeoutSeconds ends an answer in which nothing has been sent for this long. Zero means 60.
	IdleTimeoutSeconds int `json:"idleTimeoutSeconds,omitempty"`
	// MaxDurationSeconds ends an answer this long after it began. Zero means never.
	MaxDurationSeconds int `json:"maxDurationSeconds,omitempty"`
}

// IdleTimeout is how long an answer may pause.
func (s *Streaming) IdleTimeout() time.Duration { return seconds(cmp.Or(s.IdleTimeoutSeconds, 60)) }

// MaxDuration is how long an answer may last, or zero for no limit.
func (s *Streaming) MaxDuration() time.Duration { return seconds(s.MaxDurationSeconds) }

func (s *Streaming) validate(path *field.Path) field.ErrorList {
	if s == nil {
		return nil
	}
	return slices.Concat(
		validateChoice(path.Child("protocol"), s.Protocol, "auto", "sse", "chunked", "websocket"),
		validateCount(path.Child("idleTimeoutSeconds"), s.IdleTimeoutSeconds),
		validateCount(path.Child("maxDurationSeconds"), s.MaxDurationSeconds))
}
