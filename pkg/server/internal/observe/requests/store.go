package requests

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// Store keeps the important and the sampled records apart, so that heavy traffic pushes out no failure.
type Store struct{ important, sampled, output *logs.Store }

// NewStore gives each function as much room for its important records as for its log, and a fifth of that for the rest.
func NewStore(ctx context.Context, dir string, logBytes int64, cache *store.Cache, output *logs.Store) *Store {
	return &Store{
		important: logs.New(ctx, filepath.Join(dir, "important"), logBytes, cache),
		sampled:   logs.New(ctx, filepath.Join(dir, "sampled"), logBytes/5, cache), output: output,
	}
}

// Mirror is that of logs.Store, for both kinds of record.
func (s *Store) Mirror(b *bucket.Bucket) []func(context.Context) {
	return []func(context.Context){s.important.Mirror(b.Folder("important")), s.sampled.Mirror(b.Folder("sampled"))}
}

// Upload is logs.Upload for the folder of a Store.
func Upload(dir string, b *bucket.Bucket) error {
	return errors.Join(logs.Upload(filepath.Join(dir, "important"), b.Folder("important")),
		logs.Upload(filepath.Join(dir, "sampled"), b.Folder("sampled")))
}

// Intake serves IntakePath.
func (s *Store) Intake(w http.ResponseWriter, r *http.Request) error {
	var received batch
	err := web.Decode(w, r, 8*maxPendingBytes, &received)
	s.important.Append(received.Important)
	s.sampled.Append(received.Sampled)
	s.output.Append(received.Notes)
	return err
}

// Inspect is api.Client's.
func (s *Store) Inspect(w http.ResponseWriter, r *http.Request) error {
	const timeout, mostLines, mostCalls = 10 * sendInterval, 1000, 100
	ctx, id := r.Context(), r.PathValue("id")
	found := api.Inspection{ID: id, LedTo: []api.Request{}}
	for deadline := time.Now().Add(timeout); found.Request == nil && time.Now().Before(deadline); {
		records := s.mentioning(ctx, "", id, mostCalls*10)
		if at := slices.IndexFunc(records, func(request api.Request) bool { return request.ID == id }); at >= 0 {
			found.Request = &records[at]
		} else {
			time.Sleep(sendInterval)
		}
	}
	var namespace, function string
	if found.Request != nil {
		namespace, function = found.Request.Namespace, found.Request.Function
	}
	found.Logs = search(ctx, s.output, namespace, function, api.LogOptions{RequestID: id, Tail: mostLines})
	if found.Request == nil { // Without a record, only a line that is marked with the id shows that there was such a call.
		found.Logs = slices.DeleteFunc(found.Logs, func(line api.LogLine) bool { return line.RequestID != id })
	}
	for parents := []string{id}; len(parents) > 0 && len(found.LedTo) < mostCalls; parents = parents[1:] {
		for _, request := range s.mentioning(ctx, namespace, parents[0], mostCalls) {
			if request.Parent == parents[0] {
				found.LedTo, parents = append(found.LedTo, request), append(parents, request.ID)
			}
		}
	}
	if found.Request == nil && len(found.Logs)+len(found.LedTo) == 0 {
		return web.Errorf(http.StatusNotFound, "nothing is known of request %q: it may still be running or be too old, "+
			"and of the quick calls that succeed only a sample is kept", id)
	}
	return web.JSON(w, http.StatusOK, found)
}

func (s *Store) mentioning(ctx context.Context, namespace, id string, limit int) (found []api.Request) {
	for _, records := range []*logs.Store{s.important, s.sampled} {
		for _, line := range search(ctx, records, namespace, "", api.LogOptions{RequestID: id, Tail: limit}) {
			var request api.Request
			if json.Unmarshal([]byte(line.Text), &request) == nil {
				found = append(found, request)
			}
		}
	}
	slices.SortFunc(found, func(a, b api.Request) int { return a.Time.Compare(b.Time) })
	return found
}

// search finds only what the request's user may read.
func search(ctx context.Context, in *logs.Store, namespace, function string, options api.LogOptions) []api.LogLine {
	found := []api.LogLine{}
	// These options cannot be refused.
	_ = in.ReadAmong(ctx, apiserver.AccessOf(ctx).Sees, namespace, function, options, func(lines []api.LogLine) bool {
		found = append(found, lines...)
		return true
	})
	return found
}
