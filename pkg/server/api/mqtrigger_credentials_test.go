package api

import (
	"maps"
	"slices"
	"testing"
)

func TestWithoutCredentials(t *testing.T) {
	spec := MessageQueueTriggerSpec{Metadata: map[string]string{
		"host": "amqp://app:p@ss/word@rabbit:5672/shop", "short": "amqps://app:x@rabbit", "bare": "app:x@rabbit",
		"PASSWORD": "x", "tls.key": "PEM", "user": "amqp://app@rabbit:5672/", "bootstrapServers": "a:9092,b:9092",
	}}
	metadata, held := spec.WithoutCredentials()
	want := map[string]string{
		"host": "amqp://app@rabbit:5672/shop", "short": "amqps://app@rabbit", "bare": "app@rabbit",
		"user": "amqp://app@rabbit:5672/", "bootstrapServers": "a:9092,b:9092",
	}
	if !maps.Equal(metadata, want) || !slices.Equal(held, []string{"PASSWORD", "bare", "host", "short", "tls.key"}) {
		t.Errorf("got %v, and the keys %v", metadata, held)
	}
	if spec.Metadata["PASSWORD"] != "x" {
		t.Error("the spec itself has changed")
	}
}
