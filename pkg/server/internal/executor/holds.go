package executor

import (
	"maps"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
)

// hold is the functions and routes that ignore the store while a change of several objects is written.
type hold struct {
	keys  map[api.Key]struct{}
	until time.Time
}

// holds are by id.
type holds map[string]hold

func (all holds) has(key api.Key) bool {
	for _, h := range all {
		if _, held := h.keys[key]; held {
			return true
		}
	}
	return false
}

// end returns what was held. The id "all" ends every hold, for a controller that has just started.
func (all holds) end(id string) (released []api.Key) {
	for other, h := range all {
		if other == id || id == "all" {
			released = slices.AppendSeq(released, maps.Keys(h.keys))
			delete(all, other)
		}
	}
	return released
}

func (all holds) expire(now time.Time) (released []api.Key) {
	for id, h := range all {
		if now.After(h.until) {
			released = append(released, all.end(id)...)
		}
	}
	return released
}
