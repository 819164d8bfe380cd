// Package brokers lists the message brokers that queue triggers can read from. Each is a folder beside this file.
package brokers

import (
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/pkg/server/api"
)

func all() []broker.Type {
	return []broker.Type{
		nats.Type(),
	}
}

// For returns the broker that a trigger's type names. The error says why the trigger cannot run.
func For(spec *api.MessageQueueTriggerSpec) (_ broker.Type, warnings []string, err error) {
	var supported []string
	for _, candidate := range all() {
		if slices.Contains(candidate.Names, spec.MessageQueueType) {
			warnings, err = candidate.Check(spec)
			return candidate, warnings, err
		}
		supported = append(supported, candidate.Names[0])
	}
	return broker.Type{}, nil, fmt.Errorf("the message queue type %q is not supported: use %s",
		spec.MessageQueueType, strings.Join(supported, " or "))
}
