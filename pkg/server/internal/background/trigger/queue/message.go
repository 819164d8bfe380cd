package queue

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// The headers that a message gains on an error topic, besides those that api names. They are Fission's.
const (
	sourceHeader   = "MessageSource"
	attemptsHeader = "RecycleCounter"
)

// omittedHeader marks the note that an earlier release left on an error topic in place of a large message.
const omittedHeader = "Message-Body-Omitted"

// doneBefore reports whether a message came from a dump for other triggers' sake.
func doneBefore(obj *api.MessageQueueTrigger, message api.Message) bool {
	done := strings.Fields(message.Header.Get(api.MessageDoneHeader))
	return slices.Contains(done, obj.Name) && !api.ReadsOutsideBroker(obj)
}

func callFor(obj *api.MessageQueueTrigger, message api.Message) trigger.Call {
	spec, header := &obj.Spec, portable(message.Header)
	header.Set("Content-Type", cmp.Or(spec.ContentType, header.Get("Content-Type"), "application/json"))
	if cause := header.Get(api.MessageRequestHeader); cause != "" {
		header.Set(api.RequestIDHeader, cause)
	}
	header.Set("X-Fission-MQTrigger-Topic", spec.Topic)
	header.Set("X-Fission-MQTrigger-RespTopic", spec.ResponseTopic)
	header.Set("X-Fission-MQTrigger-ErrorTopic", spec.ErrorTopic)
	if message.Sequence != 0 || message.Partition != nil {
		header.Set("X-Fission-MQTrigger-Sequence", strconv.FormatUint(message.Sequence, 10))
	}
	if message.Partition != nil {
		header.Set("X-Fission-MQTrigger-Partition", strconv.Itoa(int(*message.Partition)))
	}
	if spec.FunctionReference.Workflow != "" {
		header.Set(trigger.RunKeyHeader, runKey(obj, message, header.Get("Message-Id")))
	}
	if spec.Kind == api.QueueKindKEDA {
		header.Set("KEDA-Topic", spec.Topic)
		header.Set("KEDA-Response-Topic", spec.ResponseTopic)
		header.Set("KEDA-Error-Topic", spec.ErrorTopic)
		header.Set("KEDA-Source-Name", obj.Name)
		for _, name := range []string{api.MessageKeyHeader, api.MessageTombstoneHeader} {
			if value := header.Get(name); value != "" {
				header.Set("KEDA-"+name, value)
			}
		}
	}
	if spec.Kind == api.QueueKindKEDA && spec.MessageQueueType == api.QueueJetStream { // That connector has its own names.
		header.Set("Topic", spec.Topic)
		header.Set("RespTopic", spec.ResponseTopic)
		header.Set("ErrorTopic", spec.ErrorTopic)
		header.Set("Source-Name", obj.Name)
	}
	return trigger.Call{Header: header, Body: message.Data, Repeatable: true}
}

// runKey is the same for each delivery of a message, if its broker or its publisher tells it from others. The time
// is there because a topic that is made again counts from the start, and the body because ids get used twice.
func runKey(obj *api.MessageQueueTrigger, message api.Message, id string) string {
	if message.Partition != nil {
		id = fmt.Sprint(*message.Partition, message.Sequence, message.Time.UnixNano())
	} else if message.Sequence != 0 {
		id = fmt.Sprint(message.Sequence, message.Time.UnixNano())
	}
	return fmt.Sprintf("%s %q %x", obj.Name, cmp.Or(id, rand.Text()), sha256.Sum256(message.Data))
}

// responseTo gives a response its message's key, unless the function names another.
func responseTo(call trigger.Call, answer trigger.Answer) api.Message {
	header := answer.Cause.AddTo(portable(answer.Header), api.MessageRequestHeader)
	if key := header.Get("KEDA-" + api.MessageKeyHeader); key != "" {
		header.Set(api.MessageKeyHeader, key)
	}
	if header[api.MessageKeyHeader] == nil && header[api.MessageBinaryKeyHeader] == nil {
		for _, name := range []string{api.MessageKeyHeader, api.MessageBinaryKeyHeader} {
			if key := call.Header[name]; key != nil {
				header[name] = key
			}
		}
	}
	return api.Message{Header: header, Data: answer.Body}
}
