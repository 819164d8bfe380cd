package queue

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/kafka/kafkatest"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger/triggertest"
)

// onKafka is one case's share of the server: topics whose names begin with its own.
type onKafka struct {
	*testing.T
	server *kafkatest.Server
	admin  *kadm.Client
	spec   api.MessageQueueTriggerSpec
}

func TestTriggersOnKafka(t *testing.T) {
	t.Parallel()
	server := kafkatest.Start(t, 1)
	for name, test := range map[string]func(*onKafka){
		"a-large-failed-message-is-kept-whole":        (*onKafka).largeMessageIsKept,
		"a-compacted-error-topic-blocks-nothing":      (*onKafka).compactedErrorTopic,
		"the-start-does-not-go-by-timestamps":         (*onKafka).startIgnoresTimestamps,
		"a-forgotten-group-goes-on-where-it-was":      (*onKafka).forgottenGroup,
		"retention-that-overtakes-a-trigger-is-shown": (*onKafka).retentionIsShown,
		"a-restored-trigger-goes-on":                  (*onKafka).restore,
	} {
		t.Run(name, func(t *testing.T) {
			test(&onKafka{t, server, kadm.NewClient(server.Client), api.MessageQueueTriggerSpec{
				MessageQueueType: api.QueueKafka, Topic: name, ErrorTopic: name + ".failed",
				Metadata: map[string]string{"bootstrapServers": server.Address},
			}})
		})
	}
}

func (k *onKafka) must(err error) {
	k.Helper()
	if err != nil {
		k.Fatal(err)
	}
}

func (k *onKafka) create(topic, setting, value string) {
	_, err := k.admin.CreateTopic(k.Context(), 1, 1, map[string]*string{setting: &value}, topic)
	k.must(err)
}

func (k *onKafka) produce(age time.Duration, bodies ...string) {
	for _, body := range bodies {
		record := &kgo.Record{Topic: k.spec.Topic, Value: []byte(body), Timestamp: time.Now().Add(-age)}
		k.must(k.server.Client.ProduceSync(k.Context(), record).FirstErr())
	}
}

func randomBody(size int) string {
	body := make([]byte, size)
	_, _ = rand.Read(body) // A broker may measure a message after compressing it.
	return string(body)
}

// mendAndReplay shows that a failed message is kept whole.
func (f *fixture) mendAndReplay(fixed *atomic.Bool, reader *api.MessageQueueTrigger, body string) {
	f.Helper()
	before := len(f.called())
	fixed.Store(true)
	f.replay(theirTopic(cmp.Or(reader.Spec.ErrorTopic, reader.Spec.Topic)), 1)
	f.awaitCalls(before + 1)
	if got := f.called()[before]; got != body {
		f.Errorf("the replay has %d bytes, and not the message's %d", len(got), len(body))
	}
}

func (k *onKafka) largeMessageIsKept() {
	// Each size is mended apart. Breaking the function again could fail the first replay, which is noted as it begins.
	fixed := map[int]*atomic.Bool{2 << 20: {}, 4 << 20: {}}
	f := newFixture(k.T, limits.Limits{}, func(w http.ResponseWriter, r *http.Request, body string) {
		brokenUntil(fixed[len(body)])(w, r, body)
	})
	k.create(k.spec.Topic, "max.message.bytes", "5000000")
	k.create(k.spec.ErrorTopic, "max.message.bytes", "3000000")
	reader := f.trigger(k.spec)
	triggertest.AwaitReason(k.T, f.host, reader, "Running")
	// The error topic takes the first, and the second is kept as a call.
	for i, body := range []string{randomBody(2 << 20), randomBody(4 << 20)} {
		k.produce(0, body)
		f.awaitFailures(reader, int64(i+1))
		f.mendAndReplay(fixed[len(body)], reader, body)
	}
	if copies := f.read(theirTopic(k.spec.ErrorTopic)); len(copies) != 1 || len(copies[0].Data) != 2<<20 {
		k.Errorf("the error topic has %d messages", len(copies))
	}
}

func (k *onKafka) compactedErrorTopic() {
	var fixed atomic.Bool
	f := newFixture(k.T, limits.Limits{}, brokenUntil(&fixed))
	k.create(k.spec.ErrorTopic, "cleanup.policy", "compact")
	reader := f.trigger(k.spec)
	triggertest.AwaitReason(k.T, f.host, reader, "Running")
	k.produce(0, "no key")
	f.awaitFailures(reader, 1)
	f.mendAndReplay(&fixed, reader, "no key")
	k.produce(0, "next")
	f.awaitCalls(3)
}

func (k *onKafka) startIgnoresTimestamps() {
	f := newFixture(k.T, limits.Limits{}, echo)
	k.server.CreateTopic(k.T, k.spec.Topic, 1)
	k.produce(-30*time.Minute, "old, and stamped ahead")
	k.produce(24*time.Hour, "old")
	k.spec.FunctionReference.Name = "later"
	triggertest.AwaitReason(k.T, f.host, f.trigger(k.spec), "FunctionNotFound")
	k.produce(time.Hour, "1", "2")
	k.produce(0, "3")
	triggertest.Create(k.T, f.host, "later", &api.Function{})
	triggertest.Eventually(k.T, "the last message", func() bool { return slices.Contains(f.called(), "3") })
	f.wantCalls("1", "2", "3")
}

func (k *onKafka) forgottenGroup() {
	f := newFixture(k.T, limits.Limits{}, echo)
	reader := f.trigger(k.spec)
	triggertest.AwaitReason(k.T, f.host, reader, "Running")
	k.produce(0, "done")
	triggertest.Eventually(k.T, "the position", func() bool {
		positions := triggertest.Latest(k.T, f.host, reader).Status.Positions
		return len(positions) == 1 && slices.Equal(positions[0].Next, []int64{1})
	})
	f.setPause(reader, api.PausedByUser)
	triggertest.Eventually(k.T, "the group to go", func() bool {
		_, err := k.admin.DeleteGroup(k.Context(), subscriptionName(reader))
		return err == nil
	})
	k.produce(time.Hour, "meanwhile")
	f.setPause(reader, api.NotPaused)
	f.awaitCalls(2)
	f.wantCalls("done", "meanwhile")
}

func (k *onKafka) restore() { goesOnAfterARestore(k.T, k.spec, func(*fixture) {}) }

func (k *onKafka) deleteBefore(offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(k.spec.Topic, 0, offset, -1)
	deleted, err := k.admin.DeleteRecords(k.Context(), offsets)
	k.must(cmp.Or(err, deleted.Error()))
}

func (k *onKafka) retentionIsShown() {
	proceed := make(chan struct{})
	f := newFixture(k.T, limits.Limits{}, func(http.ResponseWriter, *http.Request, string) { <-proceed })
	k.spec.FunctionReference.Name = "later"
	reader := f.trigger(k.spec)
	triggertest.AwaitReason(k.T, f.host, reader, "FunctionNotFound")
	k.produce(0, "0", "1", "2", "3", "4")
	k.deleteBefore(4)
	triggertest.Create(k.T, f.host, "later", &api.Function{})
	f.awaitCalls(1)
	if ready := triggertest.AwaitReason(k.T, f.host, reader, "Running"); !strings.Contains(ready.Message, "0 to 3") {
		k.Errorf("the status says %q", ready.Message)
	}

	// While the function holds one message, the trigger reads ahead by only a few of these.
	const count = 12
	k.produce(0, slices.Repeat([]string{randomBody(600_000)}, count)...)
	k.produce(0, "last")
	k.deleteBefore(5 + count)
	close(proceed)
	triggertest.Eventually(k.T, "each message to be run or counted as lost", func() bool {
		lost, called := triggertest.Latest(k.T, f.host, reader).Status.LostMessages, f.called()
		return slices.Contains(called, "last") && lost > 4 && int(lost)+len(called) == 5+count+1
	})
}
