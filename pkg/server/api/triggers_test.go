package api

import (
	"strings"
	"testing"
)

func TestTriggerValidation(t *testing.T) {
	hello := FunctionReference{Name: "hello"}
	timer := func(spec TimeTriggerSpec) Object {
		spec.FunctionReference = hello
		return &TimeTrigger{Spec: spec}
	}
	queue := func(spec MessageQueueTriggerSpec, metadata ...string) Object {
		spec.FunctionReference, spec.Metadata = hello, map[string]string{}
		for _, pair := range metadata {
			key, value, _ := strings.Cut(pair, "=")
			spec.Metadata[key] = value
		}
		return &MessageQueueTrigger{Spec: spec}
	}
	orders := MessageQueueTriggerSpec{Topic: "orders"}
	for name, test := range map[string]struct {
		obj  Object
		want string // Empty for a valid object.
	}{
		"timer":            {timer(TimeTriggerSpec{Cron: "@daily", Method: "get", Subpath: "a?b=c"}), ""},
		"no cron":          {timer(TimeTriggerSpec{}), `"30 1 * * *"`},
		"four fields":      {timer(TimeTriggerSpec{Cron: "* * * *"}), `"30 1 * * *"`},
		"no such date":     {timer(TimeTriggerSpec{Cron: "0 0 30 2 *"}), "no date matches"},
		"part of a second": {timer(TimeTriggerSpec{Cron: "@every 1500ms"}), "whole number"},
		"zone":             {timer(TimeTriggerSpec{Cron: "@daily", TimeZone: "Paris"}), "Europe/Paris"},
		"local zone":       {timer(TimeTriggerSpec{Cron: "@daily", TimeZone: "Local"}), "Europe/Paris"},
		"two zones":        {timer(TimeTriggerSpec{Cron: "TZ=UTC @daily", TimeZone: "Asia/Tokyo"}), "only one"},
		"subpath":          {timer(TimeTriggerSpec{Cron: "@daily", Subpath: "/%2e%2e/other"}), "/reports/daily"},
		"selector": {&KubernetesWatchTrigger{Spec: KubernetesWatchTriggerSpec{FunctionReference: hello,
			LabelSelector: map[string]string{"a b": "c"}}}, "app=web"},
		"queue": {queue(orders, "natsServer=a:4222, tls://b", "stream=S", "account=$G"), ""},
		"kafka is storable": {queue(MessageQueueTriggerSpec{MessageQueueType: "kafka", Kind: "keda", Topic: "a..b"},
			"bootstrapServers=x"), ""},
		"wildcard":          {queue(MessageQueueTriggerSpec{Topic: "orders.*"}), "orders.created"},
		"space in topic":    {queue(MessageQueueTriggerSpec{Topic: "my topic"}), "orders.created"},
		"loop":              {queue(MessageQueueTriggerSpec{Topic: "a", ErrorTopic: "a"}), "feed itself"},
		"content type":      {queue(MessageQueueTriggerSpec{Topic: "a", ContentType: "json"}), "text/plain"},
		"secret, no server": {queue(MessageQueueTriggerSpec{Topic: "a", Secret: "s"}), "natsServer="},
		"unknown setting":   {queue(orders, "server=x"), "natsServer="},
		"password in URL":   {queue(orders, "natsServer=nats://me:hunter2@x"), "belong in the trigger's Secret"},
		"parallelism":       {queue(orders, "parallelism=0"), "between 1 and 256"},
		"canary":            {&CanaryConfig{Spec: CanaryConfigSpec{Trigger: "r", OldFunction: "f@1", NewFunction: "f"}}, ""},
		"canary to itself": {&CanaryConfig{Spec: CanaryConfigSpec{Trigger: "r", OldFunction: "f", NewFunction: "f"}},
			"must differ"},
		"canary with no gap": {&CanaryConfig{Spec: CanaryConfigSpec{Trigger: "r", OldFunction: "f",
			NewFunction: "g", Duration: "2"}}, `"30s"`},
	} {
		test.obj.SetName("x")
		Default(test.obj)
		err := Validate(test.obj)
		if (err == nil) != (test.want == "") ||
			err != nil && (!strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestCanaryOutcomeBelongsToOneSpec(t *testing.T) {
	canary := &CanaryConfig{Spec: CanaryConfigSpec{NewFunction: "f@2"}, Status: CanaryConfigStatus{State: CanaryFailed}}
	Default(canary)
	canary.Status = CanaryConfigStatus{}
	if got := canary.Outcome(); got != CanaryFailed {
		t.Errorf("without its status, the outcome is %q", got)
	}
	canary.Spec.NewFunction = "f@3"
	if got := canary.Outcome(); got != "" {
		t.Errorf("with another function, the outcome is %q", got)
	}
}
