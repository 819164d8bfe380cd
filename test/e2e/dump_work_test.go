package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"fission.local/fission/internal/brokers/kafka/kafkatest"
	"fission.local/fission/internal/brokers/rabbitmq/rabbitmqtest"
	"fission.local/fission/pkg/server/api"
)

// worker logs what it is given, and refuses all of it until it has the variable MENDED.
const worker = `module.exports = async ({ request }) => {
  if (!process.env.MENDED) return { status: 400 };
  console.log('did', request.query.job || String(request.body), request.headers.authorization || '-');
  return { status: 200 };
};`

func (c *cluster) wantDone(t *testing.T, want ...string) {
	t.Helper()
	for _, job := range want {
		c.awaitOutput(t, "fn logs worker", "did "+job)
	}
	if done := c.run(t, "fn", "logs", "worker"); strings.Count(done, "did ") != len(want) {
		t.Errorf("want only %q in:\n%s", want, done)
	}
}

// restoreSays returns the last line of a restore.
func (c *cluster) restoreSays(t *testing.T, file string) string {
	t.Helper()
	output, err := c.command("restore", file, "--timeout", patience.String()).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return lines[len(lines)-1]
}

func dumpedRequests(t *testing.T, file string) (requests string) {
	for line := range strings.Lines(string(memberOf(t, contentOf(t, file), regexp.MustCompile(`^calls`)))) {
		var call api.SavedCall
		must(t, json.Unmarshal([]byte(line), &call))
		requests += string(call.HTTP)
	}
	return requests
}

func TestADumpHoldsTheUnfinishedWork(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, to *cluster) {
		from := embedded.private(t).in(to.namespace)
		from.needs(t, "node")
		call := func(job string, flags ...string) {
			from.run(t, append([]string{"fn", "test", "worker", "--query", "job=" + job,
				"--header", "X-Fission-Invoke-Mode: async", "--header", "Authorization: Bearer hunter2"}, flags...)...)
		}
		from.run(t, "fn", "create", "worker", "--code", writeFile(t, "worker.js", worker))
		call("failed")
		from.awaitOutput(t, "call list", "failed")
		from.run(t, "fn", "update", "worker", "--env-var", "MENDED=yes")
		call("delayed", "--header", "X-Fission-Delay: 1h")
		from.run(t, "mqt", "create", "jobs", "--function", "worker", "--topic", "jobs", "--contenttype", "text/plain")
		from.run(t, "topic", "publish", "jobs", "--data", "finished")
		from.wantDone(t, "finished")
		from.run(t, "mqt", "update", "jobs", "--paused")
		from.run(t, "topic", "publish", "jobs", "--data", "unfinished")

		var file string
		eventually(t, func() error { // The broker hears of the first message's success a moment after the log does.
			file = from.dump(t, "--secrets")
			queues := memberOf(t, contentOf(t, file), regexp.MustCompile(`^queues`))
			if strings.Count(string(queues), "\n") != 1 {
				return fmt.Errorf("the dump has the messages %s", queues)
			}
			return nil
		})
		for dump, want := range map[string]int{file: 2, from.dump(t): 0} {
			if got := strings.Count(dumpedRequests(t, dump), "hunter2"); got != want {
				t.Errorf("%d of the dumped calls have their credentials, want %d", got, want)
			}
		}

		for range 2 {
			to.restore(t, file)
			wantText(t, to.run(t, "call", "list"), "paused", "failed")
			wantText(t, to.run(t, "status"), "Start with: fission resume\n")
		}
		wantText(t, to.run(t, "resume", "-n", to.namespace), "Resumed 1 call")
		to.run(t, "mqt", "update", "jobs", "--paused=false")
		to.wantDone(t, "unfinished")
		to.run(t, "call", "retry", "--all", "--state", "failed")
		to.run(t, "call", "retry", "--all", "--state", "waiting")
		to.wantDone(t, "unfinished", "failed Bearer hunter2", "delayed Bearer hunter2")

		to.wantNothingToRestore(t, file, "--resume")
		to.run(t, "topic", "publish", "jobs", "--data", "last")
		to.wantDone(t, "unfinished", "failed", "delayed", "last")
	})
}

func TestRestoreFormat2(t *testing.T) {
	t.Parallel()
	c, sample := embedded.private(t).in("default"), packDump(t, dumpSamples+"format-2.txtar")
	c.needs(t, "node")
	c.mustRefuse(t, "restore "+sample, "fission up --routes-only")
	must(t, c.up("--routes-only"))
	wantText(t, c.restoreSays(t, sample), "Paused: 1 timer, 1 call. Start with: fission resume")
	c.wantDone(t, "message")
	c.run(t, "resume")
	c.wantDone(t, "message", "call")
}

func TestARestoredKafkaTriggerGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	server := kafkatest.Start(t, 4)
	moveOutsideTrigger(t, nil, "--mqtype", "kafka", "--mqtkind", "fission", "--metadata", "brokerList="+server.Address)
}

func TestARestoredRabbitMQTriggerTakesNothingUntilItIsResumed(t *testing.T) {
	t.Parallel()
	server := rabbitmqtest.Start(t)
	moveOutsideTrigger(t, func(c *cluster) {
		// Flags take no password, but a spec or a stored trigger may have one.
		_, err := api.Of[*api.MessageQueueTrigger](c.client(t)).Modify(t.Context(), c.namespace, "orders",
			func(trigger *api.MessageQueueTrigger) error {
				trigger.Spec.Metadata = map[string]string{"host": server.URL}
				return nil
			})
		must(t, err)
		plain := c.dump(t)
		if objects := dumpedObjects(t, plain); strings.Contains(objects, server.URL) {
			t.Errorf("a dump without --secrets has the broker's password:\n%s", objects)
		}
		c.wantNothingToRestore(t, plain)
	}, "--mqtype", "rabbitmq", "--metadata", "host="+regexp.MustCompile(`//.*@`).ReplaceAllString(server.URL, "//"))
}

// moveOutsideTrigger tries a copy of an installation beside the original, and then moves to it.
func moveOutsideTrigger(t *testing.T, prepare func(original *cluster), flags ...string) {
	from, to := embedded.private(t).in("shop"), embedded.private(t).in("shop")
	from.needs(t, "node")
	from.run(t, "fn", "create", "worker", "--code", writeFile(t, "worker.js", worker), "--env-var", "MENDED=yes")
	from.run(t, append([]string{"mqt", "create", "orders", "--function", "worker", "--topic", "orders",
		"--contenttype", "text/plain"}, flags...)...)
	publish := func(name string) (jobs []string) {
		for i := range 4 {
			jobs = append(jobs, fmt.Sprint(name, i))
			from.run(t, "topic", "publish", "orders", "--mqtrigger", "orders", "--data", jobs[i], "--key", jobs[i])
		}
		return jobs
	}
	if prepare != nil {
		prepare(from)
	}
	wantText(t, to.restoreSays(t, from.dump(t, "--secrets")), "Paused: 1 queue trigger. Start with: fission resume")
	from.wantDone(t, publish("trial")...)
	to.wantDone(t)

	from.run(t, "mqt", "update", "orders", "--paused")
	waiting := publish("waiting")
	to.restore(t, from.dump(t, "--secrets"))
	wantText(t, to.run(t, "resume"), "Resumed 1 queue trigger")
	to.wantDone(t, waiting...)
}
