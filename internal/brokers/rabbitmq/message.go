package rabbitmq

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/pkg/server/api"
)

// properties maps headers to the fields that AMQP has for them.
func properties(p *amqp.Publishing) map[string]*string {
	return map[string]*string{
		"Content-Type": &p.ContentType, "Content-Encoding": &p.ContentEncoding,
		"Message-Id": &p.MessageId, "Correlation-Id": &p.CorrelationId, "Reply-To": &p.ReplyTo,
	}
}

func decode(delivery *amqp.Delivery) api.Message {
	header := http.Header{}
	for name, value := range delivery.Headers {
		values, several := value.([]any)
		if !several {
			values = []any{value}
		}
		for _, value := range values {
			header[name] = append(header[name], text(value))
		}
	}
	for name, value := range properties(&amqp.Publishing{
		ContentType: delivery.ContentType, ContentEncoding: delivery.ContentEncoding,
		MessageId: delivery.MessageId, CorrelationId: delivery.CorrelationId, ReplyTo: delivery.ReplyTo,
	}) {
		if *value != "" {
			header.Set(name, *value)
		}
	}
	return api.Message{Time: delivery.Timestamp.UTC(), Header: header, Data: delivery.Body}
}

func text(value any) string {
	switch value := value.(type) {
	case []byte:
		return string(value)
	case amqp.Table, []any:
		if encoded, err := json.Marshal(value); err == nil {
			return string(encoded)
		}
	}
	return fmt.Sprint(value)
}

// copyOf is a delivery as it was published. It has no user, which the server checks against
// the connection's, and no header that would send it to more queues or count its deliveries.
func copyOf(d *amqp.Delivery) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	for _, name := range []string{"CC", "BCC", deliveryCountHeader, "x-acquired-count", attemptHeader} {
		delete(headers, name)
	}
	return amqp.Publishing{
		Headers: headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
		MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, AppId: d.AppId, Body: d.Body,
	}
}

// encodedSize is at least the bytes that a header's value takes in a frame.
func encodedSize(value any) int {
	size := 9 // A type, and a length or the largest number.
	switch value := value.(type) {
	case string:
		size += len(value)
	case []byte:
		size += len(value)
	case []any:
		for _, item := range value {
			size += encodedSize(item)
		}
	case amqp.Table:
		for name, item := range value {
			size += 1 + len(name) + encodedSize(item)
		}
	}
	return size
}

func encode(message api.Message) amqp.Publishing {
	// AMQP gives a property's value, and a header's name, one byte for its length.
	const shortString = 255
	publishing := amqp.Publishing{
		DeliveryMode: amqp.Persistent, Timestamp: time.Now(), Headers: amqp.Table{}, Body: message.Data,
	}
	fields := properties(&publishing)
	for name, values := range message.Header {
		switch {
		case name == "CC" || name == "BCC" || len(name) > shortString: // The first two would send it to more queues.
		case len(values) != 1:
			list := make([]any, len(values))
			for i, value := range values {
				list[i] = value
			}
			publishing.Headers[name] = list
		case fields[name] != nil && len(values[0]) <= shortString:
			*fields[name] = values[0]
		default:
			publishing.Headers[name] = values[0]
		}
	}
	return publishing
}
