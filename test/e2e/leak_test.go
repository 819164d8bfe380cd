package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

const (
	goroutines  = "go_goroutines"
	descriptors = "process_open_fds"
	heapGoal    = "go_memstats_next_gc_bytes"
	gcPercent   = "go_gc_gogc_percent"
	diskBytes   = "bytes on disk"

	// leakRounds is above the allowed growth, so that one goroutine or descriptor lost in each round shows.
	leakRounds = 12
)

// usage is how much of each resource a server holds.
type usage map[string]float64

// excessOver names what has grown by more than it may. A few idle connections between the components may
// remain, and the watch history, the state file and the server's log fill up to their limits.
func (later usage) excessOver(earlier usage) (err error) {
	allowed := usage{goroutines: 6, descriptors: 6, heapGoal: 12 << 20, diskBytes: longOr[float64](12<<20, 1<<20)}
	for name, growth := range allowed {
		if later[name] > earlier[name]+growth {
			err = errors.Join(err, fmt.Errorf("%s went from %.0f to %.0f", name, earlier[name], later[name]))
		}
	}
	return err
}

// startMeasured starts a server with the function "steady", and returns a way to read its usage.
func startMeasured(t *testing.T) (*cluster, func() usage) {
	c, scrape := measured(t, "--max-log-size", "64KiB")
	c.createNodeEnvironment(t)
	c.run(t, "fn", "create", "steady", "--code", writeFile(t, "fn.js", sleeper))
	c.call(t, "steady", "")
	// One client serves all readings, since each new one would leave a connection open.
	client := c.client(t)
	return c, func() usage {
		eventually(t, func() error {
			live, err := client.Live(t.Context(), c.namespace)
			pods := slices.DeleteFunc(live.Pods, func(pod api.Pod) bool { return pod.Function == "" })
			if err == nil && len(pods) != 1 {
				err = fmt.Errorf("the server is not at rest: %+v", pods)
			}
			return err
		})
		now, text := usage{diskBytes: diskUse(c.home)}, scrape()
		for _, name := range []string{goroutines, descriptors, heapGoal, gcPercent} {
			match := regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindStringSubmatch(text)
			if match == nil {
				t.Fatalf("there is no metric %s", name)
			}
			now[name], _ = strconv.ParseFloat(match[1], 64)
		}
		now[heapGoal] *= 200 / (100 + now[gcPercent]) // A busy server gives garbage more room, which is no leak.
		return now
	}
}

func TestTheServerLeaksNothingUnderLoad(t *testing.T) {
	t.Parallel()
	c, measure := startMeasured(t)
	source, round := writeFile(t, "fn.js", sleeper), 0
	churn := func(rounds int, duration time.Duration) {
		load := probe(t, c.functionURL("steady"))
		client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
		for last, end := round+rounds, time.Now().Add(duration); round < last || time.Now().Before(end); round++ {
			c.run(t, "fn", "update", "steady", "--env-var", fmt.Sprint("ROUND=", round))
			c.run(t, "fn", "create", "brief", "--code", source, "--url", "/brief")
			burst(t, client, c.functionURL("brief"), 5, strings.Repeat("x", 100_000))
			_, _ = post(client, c.functionURL("brief"), "exit")
			c.run(t, "fn", "delete", "brief")
		}
		load.finish(t)
	}
	churn(3, longOr(4*time.Minute, 0))
	before := measure()
	churn(leakRounds, longOr(16*time.Minute, 0))
	// What is on its way out goes in time, and what has leaked never does.
	eventually(t, func() error { return measure().excessOver(before) })
	t.Logf("%d rounds: first %v, then %v", round, before, measure())
}

// The server keeps a goroutine for each open connection, so callers that never close theirs imitate a leak.
func TestTheLeakCheckCatchesAGoroutineForEachRequest(t *testing.T) {
	t.Parallel()
	c, measure := startMeasured(t)
	before := measure()
	for range 2 * leakRounds {
		client := &http.Client{Timeout: patience, Transport: &http.Transport{}}
		t.Cleanup(client.CloseIdleConnections)
		burst(t, client, c.functionURL("steady"), 1, "")
	}
	wantText(t, fmt.Sprint(measure().excessOver(before)), goroutines, descriptors)
}

func diskUse(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += float64(info.Size())
			}
		}
		return nil
	})
	return bytes
}
