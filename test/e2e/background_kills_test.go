package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/internal/brokers/brokertest"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// submit hands in one piece of background work. Nil means that it was acknowledged.
type submit func(client *api.Client, body string) error

func TestAsynchronousCallsSurviveKills(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	surviveKills(t, c, nil, func(client *api.Client, body string) error {
		response, err := client.Invoke(t.Context(), "default", api.Target{Function: "record"}, api.Call{
			Method: http.MethodPost, Body: strings.NewReader(body), Header: http.Header{
				"Content-Type": {"application/json"}, api.InvokeModeHeader: {"async"}, "Idempotency-Key": {body},
			},
		})
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode != http.StatusAccepted {
			return fmt.Errorf("got %s", response.Status)
		}
		return nil
	})
}

func TestBuiltinMessagesSurviveKills(t *testing.T) {
	t.Parallel()
	messagesSurviveKills(t, embedded.private(t), nil, "--metadata", "ackWait=2s")
}

// messagesSurviveKills takes the flags that point a trigger at the broker, which is nil for the built-in one.
func messagesSurviveKills(t *testing.T, c *cluster, broker *brokertest.Process, flags ...string) {
	c.run(t, append(strings.Fields("mqt create record --function record --topic work --maxretries 5"), flags...)...)
	topic := api.TopicRef{Namespace: "default", Name: "work", Trigger: "record"}
	surviveKills(t, c, broker, func(client *api.Client, body string) error {
		return client.Publish(t.Context(), topic, nil, strings.NewReader(body))
	})
}

// surviveKills kills the server, the instance and the broker, in a seeded order and at seeded
// moments, while work is being handed in and done. All that was acknowledged must arrive.
func surviveKills(t *testing.T, c *cluster, broker *brokertest.Process, send submit) {
	count, random := longOr(10_000, 600), rand.New(rand.NewPCG(1, uint64(len(t.Name()))))
	c.needs(t, "node")
	calls := writeFile(t, "calls", "")
	c.run(t, "fn", "create", "record", "--env-var", "CALLS="+calls, "--code", writeFile(t, "record.js",
		`module.exports = async ({ request }) => {
			await new Promise((resolve) => setTimeout(resolve, 5));
			require('fs').appendFileSync(process.env.CALLS, request.body.id + '\n');
			return { status: 200 };
		};`))
	kills := []func(){
		func() {
			if err := syscall.Kill(c.status(t).PID, syscall.SIGKILL); err != nil {
				t.Error(err)
			}
			eventually(t, func() error { return c.up() })
		},
		func() { killInstances(t, c, "record") },
	}
	if broker != nil {
		kills = append(kills, func() { broker.Kill(); broker.Start() })
	}
	kills = longOr(append(kills, kills...), kills)
	random.Shuffle(len(kills), func(i, j int) { kills[i], kills[j] = kills[j], kills[i] })

	var next atomic.Int64
	step := count / (len(kills) + 1)
	for round := range len(kills) + 1 {
		// Each round hands in more than its kill waits for, so that the kill finds work on its way.
		last := count - (len(kills)-round)*step
		var senders sync.WaitGroup
		for range 8 {
			senders.Go(func() { submitNumbers(t, c.home, send, &next, int64(last)) })
		}
		if round < len(kills) {
			awaitNumbers(t, calls, last-step+1+random.IntN(step/2))
			kills[round]()
		}
		senders.Wait()
		next.Store(int64(last))
	}
	arrived := awaitNumbers(t, calls, count)
	t.Logf("%d arrived through %d kills, with %d duplicates", count, len(kills), arrived-count)
	if failed := c.run(t, "call", "list", "--state", "failed", "-o", "json"); strings.TrimSpace(failed) != "[]" {
		t.Errorf("the kills used up attempts:\n%s", failed)
	}
}

func killInstances(t *testing.T, c *cluster, function string) {
	live, err := c.client(t).Live(t.Context(), "default")
	killed := 0
	for _, pod := range live.Pods {
		if pod.Function == function && pod.PID > 0 && syscall.Kill(pod.PID, syscall.SIGKILL) == nil {
			killed++
		}
	}
	if killed == 0 {
		t.Errorf("there was no instance to kill (%v)", err)
	}
}

// awaitNumbers waits until a file has that many different numbers, and returns how many lines it has.
func awaitNumbers(t *testing.T, file string, want int) int {
	t.Helper()
	for deadline := time.Now().Add(2 * patience); ; time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(file)
		lines, distinct := strings.Fields(string(text)), map[int]bool{}
		for _, line := range lines {
			if number, err := strconv.Atoi(line); err == nil {
				distinct[number] = true
			}
		}
		if len(distinct) >= want {
			return len(lines)
		} else if time.Now().After(deadline) {
			t.Fatalf("%d of %d have arrived", len(distinct), want)
		}
	}
}

// submitNumbers repeats a number until it is acknowledged, and never after.
func submitNumbers(t *testing.T, home string, send submit, next *atomic.Int64, last int64) {
	var client *api.Client
	for id := next.Add(1); id <= last; id = next.Add(1) {
		err := retry(func() (err error) {
			if client == nil {
				if client, err = (local.Home{Dir: home}).Connect(t.Context()); err != nil {
					return err
				}
			}
			if err = send(client, fmt.Sprintf(`{"id": %d}`, id)); err != nil {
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
