// Package kafka is the Apache Kafka broker.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// Type describes the broker. A trigger that names no servers reads from the default ones.
func Type(defaultServers string) broker.Type {
	servers := func(settings broker.Settings) string {
		return cmp.Or(settings.Get("bootstrapServers", "brokerList"), defaultServers)
	}
	return broker.Type{
		Names: []string{api.QueueKafka},
		Check: func(spec *api.MessageQueueTriggerSpec) ([]string, error) {
			settings := broker.NewSettings(spec.Metadata, nil)
			_, err := readConsumerSettings(settings)
			if servers(settings) == "" && spec.Secret == "" {
				err = errNoServers
			}
			return broker.Warnings(spec, "topic", append(broker.TLSKeys(), "bootstrapServers", "brokerList",
				"consumerGroup", "offsetResetPolicy", "parallelism", "sasl", "username", "password", "tls")...,
			), cmp.Or(spec.Unsupported(), err)
		},
		Address: func(spec *api.MessageQueueTriggerSpec) string {
			return cmp.Or(servers(broker.NewSettings(spec.Metadata, nil)), fmt.Sprintf("the Kafka of secret %q", spec.Secret))
		},
		Dial: func(ctx context.Context, spec *api.MessageQueueTriggerSpec, secret map[string][]byte) (broker.Broker, error) {
			settings := broker.NewSettings(spec.Metadata, secret)
			options, err := clientOptions(servers(settings), settings)
			if err != nil {
				return nil, err
			}
			b, err := connect(ctx, options, secret)
			if err != nil && passwordImpliesTLS(settings) {
				err = fmt.Errorf("%w; a password is sent only over TLS, unless you set tls=disable", err)
			}
			return b, err
		},
	}
}

var errNoServers = errors.New("no kafka server is named: add the metadata bootstrapServers=HOST:PORT, " +
	"or give --kafka-brokers to up or install")

func clientOptions(servers string, settings broker.Settings) ([]kgo.Opt, error) {
	if servers == "" {
		return nil, errNoServers
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Fields(strings.ReplaceAll(servers, ",", " "))...), kgo.ClientID("fission"),
		kgo.DisableClientMetrics(),
		// The markers that end transactions take up offsets, so a reader must see them to know that it is at the end.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
	}
	switch choice := strings.ToLower(settings.Get("tls")); {
	case choice == "enable" || choice == "true" || choice == "" && settings.Get(broker.TLSKeys()...) != "",
		passwordImpliesTLS(settings):
		config, err := settings.TLS()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	case choice != "" && choice != "disable" && choice != "false":
		return nil, fmt.Errorf(`tls is %q, and must be "enable" or "disable"`, choice)
	}
	mechanism, err := login(settings)
	if mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return options, err
}

func passwordImpliesTLS(settings broker.Settings) bool {
	return settings.Get("tls") == "" && settings.Get("password") != "" && !strings.EqualFold(settings.Get("sasl"), "none")
}

func login(settings broker.Settings) (sasl.Mechanism, error) {
	user, password := settings.Get("username"), settings.Get("password")
	switch name := strings.ReplaceAll(strings.ToLower(settings.Get("sasl")), "-", "_"); {
	case name == "none" || name == "" && user == "":
		return nil, nil
	case name == "" || name == "plaintext" || name == "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case name == "scram_sha256" || name == "scram_sha_256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case name == "scram_sha512" || name == "scram_sha_512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	default:
		return nil, fmt.Errorf("sasl is %q, and must be plaintext, scram_sha256 or scram_sha512", name)
	}
}

type consumerSettings struct {
	group       string
	earliest    bool
	parallelism int
}

func readConsumerSettings(settings broker.Settings) (read consumerSettings, err error) {
	policy := strings.ToLower(settings.Get("offsetResetPolicy"))
	if policy != "" && policy != "earliest" && policy != "latest" {
		return read, fmt.Errorf(`offsetResetPolicy is %q, and must be "earliest" or "latest"`, policy)
	}
	read = consumerSettings{group: settings.Get("consumerGroup"), earliest: policy == "earliest"}
	read.parallelism, err = settings.Parallelism(256)
	return read, err
}
