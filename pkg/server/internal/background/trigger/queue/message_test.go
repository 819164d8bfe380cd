package queue

import (
	"net/http"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

func TestOnlyARedeliveryHasTheKeyOfAnEarlierRun(t *testing.T) {
	keyOf := func(name string, message api.Message) string {
		obj := &api.MessageQueueTrigger{}
		obj.Name, obj.Spec.FunctionReference.Workflow = name, "order"
		return callFor(obj, message).Header.Get(trigger.RunKeyHeader)
	}
	now, withID := time.Now(), http.Header{"Message-Id": {"7"}}
	seen := map[string]string{}
	for name, message := range map[string]api.Message{
		"NATS":                     {Sequence: 1, Time: now, Header: withID},
		"the next":                 {Sequence: 2, Time: now, Header: withID},
		"a topic made again":       {Sequence: 1, Time: now.Add(time.Second)},
		"Kafka":                    {Partition: new(int32(0)), Time: now},
		"another partition":        {Partition: new(int32(1)), Time: now},
		"RabbitMQ":                 {Header: withID},
		"its id with another body": {Header: withID, Data: []byte("1")},
	} {
		key := keyOf("one", message)
		if other, taken := seen[key]; taken || key != keyOf("one", message) || key == keyOf("two", message) {
			t.Errorf("%s has the key %q, and so has %q", name, key, other)
		}
		seen[key] = name
	}
	anonymous := api.Message{Header: http.Header{trigger.RunKeyHeader: {"chosen"}}}
	if first, second := keyOf("one", anonymous), keyOf("one", anonymous); first == second {
		t.Errorf("two messages that nothing tells apart share the key %q", first)
	}
}
