package router

import (
	"net/http"
	"strconv"

	"fission.local/fission/pkg/server/internal/background/trigger"
)

var otherRevision = &failure{status: http.StatusPreconditionFailed, message: "another revision serves by now"}

// refuses reports whether a call is for a revision other than the one that it was granted.
func (c *call) refuses(g grant) bool {
	if !c.trusted {
		return false
	}
	wanted := c.request.Header.Get(trigger.RevisionHeader)
	return wanted != "" && wanted != strconv.Itoa(g.entry.Revision)
}
