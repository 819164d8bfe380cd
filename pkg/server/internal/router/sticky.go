package router

import (
	"hash/fnv"
	"net/url"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// stickyKey is "" for a request that has none.
func (c *call) stickyKey(sticky api.Sticky) string {
	switch sticky.Source {
	case api.StickyHeader:
		return c.request.Header.Get(sticky.Name)
	case api.StickyQuery:
		query, _ := url.ParseQuery(strings.TrimPrefix(c.query, "?")) // It keeps the pairs that are sound.
		return query.Get(sticky.Name)
	}
	return ""
}

// stickiest chooses among the fit instances with a free slot by rendezvous hashing. So all routers agree, and a key
// moves only when its own instance goes or is full, or a new one outranks that. It is nil for the key "".
func (f *function) stickiest(key string) (best *instance) {
	if key == "" {
		return nil
	}
	var highest uint64
	for _, i := range f.instances {
		if i.fault != "" || i.inFlight >= f.entry.RequestsPerInstance {
			continue
		}
		if rank := rankOf(key, i.id); best == nil || rank > highest {
			best, highest = i, rank
		}
	}
	return best
}

func rankOf(key, instance string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(key + "\x00" + instance))
	// FNV leaves the high bits almost untouched by the last bytes, in which instances differ.
	rank := hash.Sum64()
	rank = (rank ^ rank>>32) * 0x9e3779b97f4a7c15
	return (rank ^ rank>>29) * 0xbf58476d1ce4e5b9
}
