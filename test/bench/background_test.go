package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/kafka/kafkatest"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// BenchmarkBackground compares background work with warm HTTP calls of the same function.
func BenchmarkBackground(b *testing.B) {
	p := newPlatform(b, local.Embedded)
	p.up(b, "--max-calls-size", "2Gi") // A round leaves more calls waiting than the default allows.
	p.environment(b, node)
	warm := p.deploy(b, node, "hello", fmt.Sprintf(node.hello, "hello"))
	warmRate := func(b *testing.B) func() float64 { return func() float64 { return wrk(b, warm, 50).rate } }
	p.run(b, "route", "create", "later", "--function", "hello", "--url", "/later", "--invocation-mode", "async")
	accept := func(b *testing.B, launch ...string) func() float64 {
		return func() float64 {
			defer p.run(b, "call", "purge")
			defer p.run(b, "call", "cancel", "--all")
			return wrk(b, p.RouterURL+"/later", 50, launch...).rate
		}
	}
	b.Run("Accept", func(b *testing.B) {
		compare(b, "req/s", accept(b, "wrk", "-H", api.DelayHeader+": 1h"), warmRate(b))
	})
	b.Run("AcceptWhileRunning", func(b *testing.B) { compare(b, "req/s", accept(b), warmRate(b)) })
	b.Run("DrainKafka", func(b *testing.B) {
		server, round := kafkatest.Start(b, 1), 0
		compare(b, "msg/s", func() float64 { round++; return p.drain(b, server, fmt.Sprint("backlog-", round)) }, warmRate(b))
	})
}

// drain gives a topic as many partitions as the baseline has connections.
// It times the middle of the work: counts come twice a second, and joining the group is no part of a rate.
func (p *platform) drain(b *testing.B, server *kafkatest.Server, topic string) (perSecond float64) {
	const partitions, count = 50, 60_000
	server.CreateTopic(b, topic, partitions)
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: []byte("{}")}
	}
	if err := server.Client.ProduceSync(b.Context(), records...).FirstErr(); err != nil {
		b.Fatal(err)
	}
	succeeded := func() (total int64) {
		for _, calls := range must(p.client.Live(b.Context(), "default")).Calls {
			total += calls.Requests - calls.ClientErrors - calls.ServerErrors
		}
		return total
	}
	before := succeeded()
	defer p.run(b, "mqt", "delete", topic)
	p.run(b, strings.Fields(fmt.Sprintf("mqt create %s --function hello --topic %[1]s --metadata bootstrapServers=%s "+
		"--metadata offsetResetPolicy=earliest", topic, server.Address))...)
	passing := func(mark int64) (done int64) {
		await(b, "the backlog to drain", func() bool { done = succeeded() - before; return done >= mark })
		return done
	}
	var last int64
	first := passing(count / 10)
	took := milliseconds(func() { last = passing(count * 7 / 10) })
	passing(count)
	return 1000 * float64(last-first) / took
}
