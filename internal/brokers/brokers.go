// Package brokers lists the message brokers that queue triggers can read from. Each is a folder beside this file.
package brokers

import (
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/kafka"
	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/rabbitmq"
	"fission.local/fission/pkg/server/api"
)

// Defaults are an installation's settings for the triggers that have none of their own.
type Defaults struct {
	// KafkaBrokers is a list of host:port, with commas between.
	KafkaBrokers string
}

func (d Defaults) all() []broker.Type {
	return []broker.Type{
		nats.Type(),
		kafka.Type(d.KafkaBrokers),
		rabbitmq.Type(),
	}
}

// For returns the broker that a trigger's type names. The error says why the trigger cannot run.
func (d Defaults) For(spec *api.MessageQueueTriggerSpec) (_ broker.Type, warnings []string, err error) {
	var supported []string
	for _, candidate := range d.all() {
		if slices.Contains(candidate.Names, spec.MessageQueueType) {
			warnings, err = candidate.Check(spec)
			return candidate, warnings, err
		}
		supported = append(supported, candidate.Names[0])
	}
	return broker.Type{}, nil, fmt.Errorf("the message queue type %q is not supported: use one of %s",
		spec.MessageQueueType, strings.Join(supported, ", "))
}
