package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
)

// QueueRecordsPath streams QueueRecords out with GET, and takes them in with POST.
const QueueRecordsPath = TopicsPath + "/-/records"

// QueueRecord is one piece of what queue triggers have yet to do. It has either Message or Positions.
// It names triggers and not their UIDs, so that it applies to another installation.
type QueueRecord struct {
	Namespace string `json:"namespace"`

	// Message is on the built-in broker's Topic. A trigger has yet to finish it, or to replay it.
	Message *Message `json:"message,omitempty"`
	Topic   string   `json:"topic,omitempty"`
	// Origin tells that topic from any other of the same name. With the sequence it identifies the message.
	Origin string `json:"origin,omitempty"`
	// Done names the triggers that need the message no more.
	Done []string `json:"done,omitempty"`

	// Positions are those of Trigger on an outside broker: in its topic, and in its error topic.
	Positions []QueuePosition `json:"positions,omitempty"`
	Trigger   string          `json:"trigger,omitempty"`
}

// QueuePosition is how far a trigger has read a topic of an outside broker.
// +kubebuilder:object:generate=true
type QueuePosition struct {
	// Broker is the address that the trigger reads from.
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
	// Origin tells the topic from any other of the same name.
	Origin string `json:"origin,omitempty"`
	// Next has, for each partition, the offset or sequence of the first message that is not finished.
	Next []int64 `json:"next"`
}

// ExportQueues yields the records of a namespace, or of all if it is "". It takes nothing away.
func (c *Client) ExportQueues(ctx context.Context, namespace string) iter.Seq2[QueueRecord, error] {
	return func(yield func(QueueRecord, error) bool) {
		for record, err := range stream[QueueRecord](ctx, c, QueueRecordsPath, inNamespace(namespace)) {
			if err != nil {
				err = fmt.Errorf("reading the queues' unfinished messages: %w", err)
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// ImportQueues takes in records in the order of ExportQueues, as one JSON value after another, and counts those
// that were new. It can be repeated. Create the triggers first: those on outside brokers must still be paused.
func (c *Client) ImportQueues(ctx context.Context, records io.Reader) (int, error) {
	body, err := c.open(ctx, http.MethodPost, QueueRecordsPath, nil, records)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	var added Affected
	err = json.NewDecoder(body).Decode(&added)
	return added.Count, err
}
