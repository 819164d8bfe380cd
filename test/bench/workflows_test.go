package bench

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"fission.local/fission/pkg/server/api"
)

// workflowPlatform is callsPlatform with the function "count", which answers with one less than it is sent, and these
// workflows: "loop" calls that until it answers 0, "each" maps it over a list, and "year" waits.
func workflowPlatform(b *testing.B) (p *platform, hello string) {
	p, hello = callsPlatform(b)
	p.deploy(b, node, "count", "module.exports = async ({request}) => ({status: 200, body: {n: request.body.n - 1}});\n")
	p.run(b, strings.Fields("route create count-later --function count --url /count-later --method POST "+
		"--invocation-mode async")...)
	const task = "type: Task, function: {name: count}"
	for name, states := range map[string]string{
		"loop": "a: {" + task + ", next: b}, c: {type: Succeed}, " +
			"b: {type: Choice, choices: [{variable: $.n, numericEquals: 0, next: c}], default: a}",
		"each": "a: {type: Map, itemsPath: $, end: true, branches: [{startAt: x, states: {x: {" + task + ", end: true}}}]}",
		"year": "a: {type: Wait, event: ok, duration: 8760h, next: b}, b: {" + task + ", end: true}",
	} {
		p.run(b, "workflow", "create", "--name", name, "-f", saved("spec.yaml", "startAt: a\nstates: {"+states+"}\n"))
	}
	p.complete(b, "loop", `{"n": 200}`)
	return p, hello
}

func (p *platform) complete(b *testing.B, workflow, input string) *api.WorkflowRun {
	run := must(p.client.StartRun(b.Context(), api.NewRun("default", workflow, "", json.RawMessage(input))))
	if run = must(p.client.AwaitRun(b.Context(), "default", run.Name)); run.Status.Phase != api.RunSucceeded {
		b.Errorf("the run has ended as %+v", run.Status)
	}
	return run
}

// stepTimes has the milliseconds from each step's scheduling to the next one's, in a run of the loop.
func (p *platform) stepTimes(b *testing.B, count int) (times []float64) {
	run := p.complete(b, "loop", fmt.Sprintf(`{"n": %d}`, count+1))
	var last time.Time
	for event, err := range p.client.RunHistory(b.Context(), "default", run.Name, false) {
		if must(event, err).Type != api.EventStepScheduled {
			continue
		}
		if !last.IsZero() {
			times = append(times, event.At.Sub(last).Seconds()*1000)
		}
		last = event.At
	}
	return times
}

// syncedWrite is the milliseconds of one small bbolt transaction, on the server's disk.
func syncedWrite(b *testing.B) float64 {
	db := must(bolt.Open(filepath.Join(must(os.MkdirTemp(scratch, "")), "db"), 0o600, &bolt.Options{NoFreelistSync: true}))
	defer db.Close()
	var count uint64
	return typically(500, func() float64 {
		count++
		return milliseconds(func() {
			if err := db.Update(func(tx *bolt.Tx) error {
				return must(tx.CreateBucketIfNotExists([]byte("b"))).Put(binary.BigEndian.AppendUint64(nil, count), []byte("v"))
			}); err != nil {
				b.Fatal(err)
			}
		})
	})
}

// BenchmarkWorkflowSteps measures what a step costs, alone and among others.
func BenchmarkWorkflowSteps(b *testing.B) {
	p, hello := workflowPlatform(b)
	b.Run("OverCallAndWrite", func(b *testing.B) {
		call := func() float64 { return milliseconds(func() { expect(b, hello, "hello") }) }
		compare(b, "ms", func() float64 { return median(p.stepTimes(b, 1000)) },
			func() float64 { return typically(1000, call) + syncedWrite(b) })
	})
	b.Run("Step1000OverStep10", func(b *testing.B) {
		var times []float64
		compare(b, "ms", func() float64 {
			times = p.stepTimes(b, 1010)
			return median(times[990:])
		}, func() float64 { return median(times[:20]) })
	})
	b.Run("FiftyRunsOverAsyncCalls", func(b *testing.B) {
		const runs, steps = 50, 300
		compare(b, "per-s", func() float64 {
			return 1000 * runs * steps / milliseconds(func() {
				atOnce(runs, func(int) { p.complete(b, "loop", fmt.Sprintf(`{"n": %d}`, steps)) })
			})
		}, func() float64 { // A call is stored and made, as a step is.
			defer p.run(b, "call", "purge")
			return 1000 * runs * steps / milliseconds(func() {
				atOnce(runs, func(int) {
					for range steps {
						response := must(client.Post(p.RouterURL+"/count-later", "application/json", strings.NewReader(`{"n": 1}`)))
						must(io.Copy(io.Discard, response.Body))
						if response.StatusCode != http.StatusAccepted {
							b.Error(response.Status)
						}
						response.Body.Close()
					}
				})
				await(b, "the calls to drain", func() bool { return p.unfinishedCalls(b) == 0 })
			})
		})
	})
	b.Run("MapOf10000", func(b *testing.B) {
		items := "[" + strings.Repeat(`{"n":1},`, api.MaxMapItems-1) + `{"n":1}]`
		measure(b, "ms", func() float64 { return milliseconds(func() { p.complete(b, "each", items) }) })
	})
}

// BenchmarkWaitingRuns measures a server in which 100,000 runs wait for a year.
func BenchmarkWaitingRuns(b *testing.B) {
	const count, starters = 100_000, 50
	p, _ := workflowPlatform(b)
	idle := p.residentKiB(b)
	fill := milliseconds(func() {
		atOnce(starters, func(int) {
			for range count / starters {
				must(p.client.StartRun(b.Context(), api.NewRun("default", "year", "", json.RawMessage(`{"order": 1}`))))
			}
		})
	})
	filled, busy := p.residentKiB(b), p.idleProcessorMilliseconds()
	p.run(b, "down")
	restart := milliseconds(func() {
		p.up(b)
		if got := must(p.client.CountRuns(b.Context(), "")); got[len(got)-1].Unfinished != count {
			b.Fatalf("the runs are %+v", got)
		}
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(idle/1024, "MiB-idle")
	b.ReportMetric(filled/1024, "MiB-filled")
	b.ReportMetric(p.residentKiB(b)/1024, "MiB-after-restart")
	b.ReportMetric(busy, "cpu-ms/s")
	b.ReportMetric(p.idleProcessorMilliseconds(), "cpu-ms/s-after-restart")
	b.ReportMetric(fill/1000, "s-to-fill")
	b.ReportMetric(restart/1000, "s-to-restart")
}

// idleProcessorMilliseconds is the server's processor time in each second of doing nothing. It needs Linux.
func (p *platform) idleProcessorMilliseconds() float64 {
	const seconds, millisecondsPerTick = 5, 10
	ticks := func() float64 {
		fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID)))))
		return must(strconv.ParseFloat(fields[13], 64)) + must(strconv.ParseFloat(fields[14], 64))
	}
	time.Sleep(2 * time.Second)
	before := ticks()
	time.Sleep(seconds * time.Second)
	return (ticks() - before) * millisecondsPerTick / seconds
}
