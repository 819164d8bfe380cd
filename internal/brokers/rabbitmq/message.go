package rabbitmq

import (
	"fmt"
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

func decode(delivery amqp.Delivery) api.Message {
	header := http.Header{}
	for name, value := range delivery.Headers {
		values, several := value.([]any)
		if !several {
			values = []any{value}
		}
		for _, value := range values {
			if bytes, ok := value.([]byte); ok {
				value = string(bytes)
			}
			header[name] = append(header[name], fmt.Sprint(value))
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
