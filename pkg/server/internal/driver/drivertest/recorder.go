package drivertest

import (
	"slices"
	"sync"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// recorder is an Observer that remembers.
type recorder struct {
	t *testing.T

	mu        sync.Mutex
	instances []driver.Instance // in order of starting
	gone      map[string]bool
	// reports holds the cause of each "exited ID" and "failed VERSION", and "" for "leaving ID".
	reports map[string]string
	lines   []api.LogLine
}

func newRecorder(t *testing.T) *recorder {
	return &recorder{t: t, gone: map[string]bool{}, reports: map[string]string{}}
}

func (r *recorder) Started(instance driver.Instance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, exited := r.reports["exited "+instance.ID]; exited {
		r.t.Errorf("the instance %s was reported as started after it had exited", instance.ID)
	}
	if !slices.Contains(r.instances, instance) {
		r.instances = append(r.instances, instance)
	}
}

func (r *recorder) Failed(_ driver.Key, version string, cause error) {
	r.record("failed "+version, cause.Error())
}

func (r *recorder) Leaving(id string) { r.record("leaving "+id, "") }

func (r *recorder) Exited(id, cause string) {
	r.forget(id)
	r.record("exited "+id, cause)
}

func (*recorder) Routers([]string) {}
func (*recorder) PodsChanged()     {}
func (*recorder) Crowded(string)   {}

func (r *recorder) record(report, cause string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reports[report] = cause
}

func (r *recorder) report(report string) (cause string, made bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cause, made = r.reports[report]
	return cause, made
}

func (r *recorder) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gone[id] = true
}

func (r *recorder) addLines(lines []api.LogLine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, lines...)
}

func (r *recorder) live(load *driver.Load) []driver.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.instances), func(i driver.Instance) bool {
		return i.Version != load.Version || r.gone[i.ID]
	})
}

func (r *rig) awaitReport(report string) (cause string) {
	r.t.Helper()
	r.await("the report "+report, func() (made bool) {
		cause, made = r.report(report)
		return made
	})
	return cause
}

func (r *rig) awaitLine(text string) (found api.LogLine) {
	r.t.Helper()
	r.await("the log line "+text, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		index := slices.IndexFunc(r.lines, func(line api.LogLine) bool { return line.Text == text })
		if index >= 0 {
			found = r.lines[index]
		}
		return index >= 0
	})
	return found
}
