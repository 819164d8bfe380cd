package durable

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// victimVariable makes the test program use a queue until it is killed.
const victimVariable = "DURABLE_TEST_VICTIM"

type victim struct {
	Address address
	Round   uint64
}

func killsConfig() Config { return configWith(6<<20, 3<<20) }

func TestMain(m *testing.M) {
	var v victim
	if json.Unmarshal([]byte(os.Getenv(victimVariable)), &v) != nil {
		m.Run()
		return
	}
	time.AfterFunc(5*time.Minute, func() { os.Exit(1) })
	q := New[task](v.Address.place(), killsConfig())
	full, filled := context.WithCancel(context.Background())
	defer filled()
	for adder := range uint64(4) {
		go v.fill(q, adder, filled)
	}
	<-full.Done()
	q.Run(context.Background(), 0, func(_ context.Context, job *Job[task]) {
		time.Sleep(30 * time.Millisecond) // So the adders keep the queue near its limit.
		work(job, func(id string) { fmt.Println("succeeded", id) })
	})
}

// fill says what has become of each item that it adds. One in a hundred is too large for one message of NATS.
func (v victim) fill(q *Queue[task], adder uint64, filled func()) {
	random := rand.New(rand.NewPCG(v.Round, adder))
	for i := 0; ; i++ {
		next := task{ID: fmt.Sprintf("%d-%d-%d", v.Round, adder, i), Owner: fmt.Sprint(random.IntN(3))}
		next.Bytes = 1 + random.Int64N(60_000)
		if random.IntN(100) == 0 {
			next.Bytes += 1 << 20
		}
		_, err := add(q, next)
		if _, full := errors.AsType[*FullError](err); full {
			fmt.Println("refused", next.ID)
			filled()
			time.Sleep(20 * time.Millisecond)
		} else if err == nil {
			fmt.Println("added", next.ID)
		} else {
			fmt.Println("error", err)
		}
	}
}

// work fails a few items for good, and many others once. It tells of a success before the queue hears of it.
func work(job *Job[task], succeeded func(id string)) {
	next, fate := job.Record, crc32.ChecksumIEEE([]byte(job.Record.ID))%40
	next.Runs++
	switch {
	case !bytes.Equal(job.Payload, next.payload()):
		next = next.in(Paused)
	case fate == 0 && next.Bytes < 1<<20:
		next = next.in(Failed)
	case fate < 20 && next.Runs == 1:
		next = next.in(Retrying)
	default:
		succeeded(next.ID)
		next = next.in(Succeeded)
	}
	_ = job.Finish(next, []byte("result"))
}

// killAfter runs a victim until it has filled the queue and said some more lines, and returns all that it has said.
func killAfter(t *testing.T, v victim, more int) (lines []string) {
	t.Helper()
	settings, _ := json.Marshal(v)
	process := exec.Command(os.Args[0])
	process.Env, process.Stderr = append(os.Environ(), victimVariable+"="+string(settings)), os.Stderr
	output, err := process.StdoutPipe()
	if err = errors.Join(err, process.Start()); err != nil {
		t.Fatal(err)
	}
	last := 0
	for scanner := bufio.NewScanner(output); scanner.Scan(); {
		lines = append(lines, scanner.Text())
		if last == 0 && strings.HasPrefix(scanner.Text(), "refused") {
			last = len(lines) + more
		}
		if len(lines) == last {
			_ = process.Process.Kill() // Wait tells if it has ended otherwise.
		}
	}
	if err := process.Wait(); err == nil || process.ProcessState.Exited() {
		t.Fatalf("the victim has ended by itself: %v", err)
	}
	return lines
}

func accountsForAllAfterKills(t *testing.T, a address) {
	rounds := uint64(6)
	if os.Getenv("FISSION_TEST_FULL") != "" {
		rounds = 30
	}
	said := map[string]map[string]bool{"added": {}, "refused": {}, "succeeded": {}}
	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		lines := killAfter(t, victim{a, round}, 1+random.IntN(250))
		for _, line := range lines {
			event, id, _ := strings.Cut(line, " ")
			if said[event] == nil {
				t.Fatalf("round %d: %s", round, line)
			}
			said[event][id] = true
		}
	}

	r := newRig(t, a.place(), killsConfig())
	interrupted := make(chan string, 10_000)
	r.run(func(_ context.Context, job *Job[task]) { work(job, func(id string) { interrupted <- id }) })
	r.drain()
	close(interrupted)
	if len(interrupted) == 0 || len(said["succeeded"]) == 0 {
		t.Errorf("the kills left %d items unfinished, and %d had succeeded", len(interrupted), len(said["succeeded"]))
	}
	for id := range interrupted {
		said["succeeded"][id] = true
	}
	r.reopen()
	kept := map[string]State{}
	for _, item := range r.all() {
		if _, twice := kept[item.Record.ID]; twice || item.Record.State == Paused || string(item.Result) != "result" {
			t.Errorf("%+v is there twice, or is not whole", item.Record)
		}
		kept[item.Record.ID] = item.Record.State
	}
	for id := range said["added"] {
		if !said["succeeded"][id] && kept[id] != Failed {
			t.Errorf("%s was added, and has neither succeeded nor been kept as failed", id)
		}
	}
	for id := range said["refused"] {
		if _, found := kept[id]; found || said["succeeded"][id] {
			t.Errorf("%s was refused, and has run", id)
		}
	}
	t.Logf("%d added, %d refused, %d kills", len(said["added"]), len(said["refused"]), rounds)
}
