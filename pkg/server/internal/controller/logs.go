package controller

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/web"
)

// logs serves one function's, or with no name in the path, those of a namespace or of all.
func (c *Controller) logs(w http.ResponseWriter, r *http.Request) error {
	key, access := keyIn(r, api.KindFunction), apiserver.AccessOf(r.Context())
	if key.Name == "" {
		key.Namespace = access.Namespace
	} else if c.Cache.Lookup(key) == nil {
		return c.notFound(r.Context(), key)
	}
	options, err := logOptions(r.URL.Query())
	if err != nil {
		return err
	}
	var stream *web.Stream
	return c.Logs.ReadAmong(r.Context(), access.Sees, key.Namespace, key.Name, options, func(lines []api.LogLine) bool {
		if stream == nil {
			stream = new(web.NewStream(w))
		}
		for _, line := range lines {
			stream.Send(line)
		}
		return stream.Flush()
	})
}

func logOptions(query url.Values) (options api.LogOptions, err error) {
	options = api.LogOptions{
		Tail: -1, Pod: query.Get("pod"), Follow: query.Get("follow") == "true", Grep: query.Get("grep"),
		Level: api.Level(query.Get("level")), RequestID: query.Get("requestId"), TraceID: query.Get("traceId"),
	}
	if query.Has("tail") {
		if options.Tail, err = strconv.Atoi(query.Get("tail")); err != nil {
			return options, web.Errorf(http.StatusBadRequest, "tail must be a number of lines, not %q", query.Get("tail"))
		}
	}
	for name, moment := range map[string]*time.Time{"since": &options.Since, "until": &options.Until} {
		if query.Has(name) && moment.UnmarshalText([]byte(query.Get(name))) != nil {
			return options, web.Errorf(http.StatusBadRequest, "%s must be a time such as 2026-01-31T12:00:00Z", name)
		}
	}
	return options, nil
}
