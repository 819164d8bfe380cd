// Package rabbitmq is the RabbitMQ broker. Its topics are queues, reached through the default exchange.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

const defaultParallelism = 16

// Type describes the broker.
func Type() broker.Type {
	return broker.Type{Names: []string{api.QueueRabbitMQ}, Check: check, Address: address, Dial: dial}
}

func check(spec *api.MessageQueueTriggerSpec) ([]string, error) {
	settings := broker.NewSettings(spec.Metadata, nil)
	_, err := readConsumerSettings(settings)
	if err == nil && (settings.Get("host") != "" || spec.Secret == "") {
		_, err = parseHost(settings)
	}
	used := append(broker.TLSKeys(), "host", "parallelism", "concurrent", "deadLetter", "username", "password")
	return broker.Warnings(spec, "queueName", used...), cmp.Or(spec.Unsupported(), err)
}

type consumerSettings struct {
	parallelism int
	// deadLetter is the user's word that the queue has a dead-letter exchange, which AMQP cannot ask.
	deadLetter bool
}

func readConsumerSettings(settings broker.Settings) (read consumerSettings, err error) {
	choice := cmp.Or(settings.Get("deadLetter"), "false")
	if read.deadLetter, err = strconv.ParseBool(choice); err != nil {
		return read, fmt.Errorf(`deadLetter is %q, and must be "true" or "false"`, choice)
	}
	read.parallelism, err = settings.Parallelism(defaultParallelism)
	return read, err
}

// parseHost does not pass on the parser's error, which would quote the password.
func parseHost(settings broker.Settings) (amqp.URI, error) {
	host, err := amqp.ParseURI(settings.Get("host"))
	if err != nil {
		return host, errors.New("rabbitmq needs a host such as amqp://USER:PASSWORD@rabbit.example.com:5672/VHOST, " +
			"in the trigger's Secret or its metadata")
	}
	if host.CACertFile+host.CertFile+host.KeyFile != "" {
		return host, errors.New("the host names files of the server: put ca.crt, tls.crt and tls.key in the Secret instead")
	}
	return host, nil
}

func address(spec *api.MessageQueueTriggerSpec) string {
	host, err := parseHost(broker.NewSettings(spec.Metadata, nil))
	if err != nil {
		return fmt.Sprintf("the RabbitMQ of secret %q", spec.Secret)
	}
	return fmt.Sprintf("%s://%s:%d", host.Scheme, host.Host, host.Port)
}

func dial(_ context.Context, spec *api.MessageQueueTriggerSpec, secret map[string][]byte) (broker.Broker, error) {
	settings := broker.NewSettings(spec.Metadata, secret)
	host, err := parseHost(settings)
	if err != nil {
		return nil, err
	}
	secure, err := settings.TLS()
	if err != nil {
		return nil, err
	}
	if host.Scheme != "amqps" && settings.Get(broker.TLSKeys()...) != "" {
		return nil, errors.New("there are certificates for TLS, so the host must begin with amqps://")
	}
	secure.ServerName = cmp.Or(host.ServerName, host.Host)
	login := &amqp.PlainAuth{
		Username: cmp.Or(settings.Get("username"), host.Username), Password: cmp.Or(settings.Get("password"), host.Password),
	}
	c := &connection{secret: secret, idle: make(chan *publisher, 32), hold: longestHold}
	c.open = func() (*amqp.Connection, error) {
		return amqp.DialConfig(settings.Get("host"), amqp.Config{
			SASL: []amqp.Authentication{new(*login)}, TLSClientConfig: secure, Dial: amqp.DefaultDial(15 * time.Second),
			Heartbeat: 10 * time.Second, Properties: amqp.Table{"connection_name": "fission"},
		})
	}
	if c.conn, err = c.open(); err != nil {
		return nil, err
	}
	return c, nil
}
