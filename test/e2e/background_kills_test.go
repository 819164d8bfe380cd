package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// TestMessagesSurviveKills kills the server twice while messages are being published and delivered.
func TestMessagesSurviveKills(t *testing.T) {
	t.Parallel()
	count := longOr(10_000, 1500)
	c := embedded.private(t)
	c.needs(t, "node")
	calls := writeFile(t, "calls", "")
	c.run(t, "fn", "create", "record", "--env-var", "CALLS="+calls, "--code", writeFile(t, "record.js",
		`module.exports = async ({ request }) => {
			require('fs').appendFileSync(process.env.CALLS, request.body.id + '\n');
			return { status: 200 };
		};`))
	c.run(t, "mqt", "create", "record", "--function", "record", "--topic", "work", "--errortopic", "failed",
		"--metadata", "ackWait=2s")
	arrived := func(want int) (all []string, distinct map[string]bool) {
		eventually(t, func() error {
			text, _ := os.ReadFile(calls)
			all, distinct = strings.Fields(string(text)), map[string]bool{}
			for _, id := range all {
				distinct[id] = true
			}
			if len(distinct) < want {
				return fmt.Errorf("%d of %d messages have arrived", len(distinct), want)
			}
			return nil
		})
		return all, distinct
	}

	began := time.Now()
	var next atomic.Int64
	for third := 1; third <= 3; third++ {
		// Publishing stays a little ahead of each kill, so that every kill finds messages on their way.
		last := int64(min(count, count*third/3+count/6))
		var publishers sync.WaitGroup
		for range 8 {
			publishers.Go(func() { publishNumbers(t, c.home, &next, last) })
		}
		if third < 3 {
			arrived(count * third / 3)
			if err := syscall.Kill(c.status(t).PID, syscall.SIGKILL); err != nil {
				t.Error(err)
			}
			eventually(t, func() error { return c.up() })
		}
		publishers.Wait()
		next.Store(last)
	}
	all, distinct := arrived(count)
	t.Logf("%d messages at %.0f a second, restarts included, with %d duplicates", count,
		float64(count)/time.Since(began).Seconds(), len(all)-count)
	for id := 1; id <= count; id++ {
		if !distinct[strconv.Itoa(id)] {
			t.Fatalf("message %d is lost", id)
		}
	}
	if failed := c.run(t, "topic", "read", "failed"); failed != "" {
		t.Errorf("the kills sent messages to the error topic:\n%s", failed)
	}
}

// publishNumbers repeats a message until it is acknowledged, and never after.
func publishNumbers(t *testing.T, home string, next *atomic.Int64, last int64) {
	var client *api.Client
	for id := next.Add(1); id <= last; id = next.Add(1) {
		err := retry(func() (err error) {
			if client == nil {
				if client, err = (local.Home{Dir: home}).Connect(t.Context()); err != nil {
					return err
				}
			}
			err = client.Publish(t.Context(), api.TopicRef{Namespace: "default", Name: "work"}, nil,
				strings.NewReader(fmt.Sprintf(`{"id": %d}`, id)))
			if err != nil {
				client = nil
			}
			return err
		})
		if err != nil {
			t.Error(err)
			return
		}
	}
}
