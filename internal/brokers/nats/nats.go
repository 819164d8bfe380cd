// Package nats is the NATS JetStream broker: the built-in one inside this process, or a server of the user's own.
package nats

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// Type describes the broker. The rules for its metadata are in api, where clients use them too.
func Type() broker.Type {
	return broker.Type{
		Names:   []string{api.QueueJetStream, api.QueueNATSStreaming},
		Check:   func(spec *api.MessageQueueTriggerSpec) ([]string, error) { return spec.Warnings(), spec.Unsupported() },
		Address: func(spec *api.MessageQueueTriggerSpec) string { return spec.QueueSettings().Server },
		Dial:    dial,
	}
}

func dial(_ context.Context, spec *api.MessageQueueTriggerSpec, secret map[string][]byte) (broker.Broker, error) {
	options, err := credentials(secret)
	if err != nil && spec.Secret != "" {
		return nil, fmt.Errorf("secret %q: %w", spec.Secret, err)
	}
	options = append(options, nats.PingInterval(10*time.Second), nats.Timeout(5*time.Second))
	conn, err := connect(spec.QueueSettings().Server, options...)
	if err != nil {
		return nil, err
	}
	o := &outside{jetStream: jetStream{connection: conn}}
	o.ensure = o.findOrCreate
	return o, nil
}

func credentials(data map[string][]byte) (options []nats.Option, err error) {
	// A value that came from a file often ends in a newline.
	text := func(key string) string { return strings.TrimRight(string(data[key]), "\r\n") }
	if text("username") != "" {
		options = append(options, nats.UserInfo(text("username"), text("password")))
	}
	if text("token") != "" {
		options = append(options, nats.Token(text("token")))
	}
	if text("creds") != "" {
		options = append(options, nats.UserCredentialBytes(data["creds"]))
	}
	if text("ca.crt") != "" || text("tls.crt") != "" {
		config, err := broker.NewSettings(nil, data).TLS()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Secure(config))
	}
	if len(options) == 0 {
		return nil, errors.New(
			"it has none of the keys username (with password), token, creds, ca.crt and tls.crt (with tls.key)")
	}
	return options, nil
}
