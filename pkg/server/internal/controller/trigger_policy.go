package controller

import (
	"fission.local/fission/internal/brokers"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/driver"
)

// TriggerPolicy adds warnings about triggers that will not run, or that have settings with no effect.
type TriggerPolicy struct {
	driver.Policy
	Watches trigger.Runner[*api.KubernetesWatchTrigger]
	Brokers brokers.Defaults
}

// Admit adds to what the driver's policy says.
func (p TriggerPolicy) Admit(obj api.Object, environment *api.Environment) ([]string, error) {
	warnings, err := p.Policy.Admit(obj, environment)
	switch obj := obj.(type) {
	case *api.MessageQueueTrigger:
		_, ignored, refusal := p.Brokers.For(&obj.Spec)
		if refusal != nil {
			ignored = []string{refusal.Error()}
		}
		warnings = append(warnings, ignored...)
	case *api.KubernetesWatchTrigger:
		if refusal := p.Watches.Refuse(obj); refusal != nil && len(warnings) == 0 {
			warnings = []string{refusal.Error()}
		}
	}
	return warnings, err
}
