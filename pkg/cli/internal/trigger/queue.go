package trigger

import (
	"cmp"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Queue is the mqtrigger command.
func Queue(f *command.Factory) *cobra.Command {
	edit := editor[*api.MessageQueueTrigger]{
		flags:    func(cmd *cobra.Command) func(*api.MessageQueueTrigger) error { return queueFlags(f, cmd) },
		required: []string{"function", "topic"},
		initial:  &api.MessageQueueTrigger{Spec: api.MessageQueueTriggerSpec{ContentType: "application/json"}},
		updated:  "message queue trigger '%s' updated",
	}
	resource := command.Resource[*api.MessageQueueTrigger]{
		Command: "mqt", Sample: "orders", Columns: view.QueueColumns(f.Session), Deleted: triggerDeleted,
	}
	return command.Group("mqtrigger mqt messagequeue", "Call functions for the messages on a topic",
		edit.create(f, "Create a message queue trigger",
			"fission mqt create orders --function hello --topic orders --resptopic done --errortopic failed"),
		getCommand(f, resource),
		edit.update(f, "Change a message queue trigger", "fission mqt update orders --maxretries 3 --metadata parallelism=4"),
		resource.Delete(f),
		listCommand(f, resource),
	)
}

func queueFlags(f *command.Factory, cmd *cobra.Command) func(*api.MessageQueueTrigger) error {
	var given api.MessageQueueTriggerSpec
	flags, function := cmd.Flags(), functionFlag(f, cmd)
	flags.StringVar(&given.Topic, "topic", "", "The topic to read")
	flags.StringVar(&given.ResponseTopic, "resptopic", "", "A topic for the function's answers")
	flags.StringVar(&given.ErrorTopic, "errortopic", "", "A topic for the messages that fail every time")
	flags.IntVar(&given.MaxRetries, "maxretries", 0, "Attempts after the first")
	flags.StringVarP(&given.ContentType, "contenttype", "c", "application/json",
		`Content-Type of the calls; "" passes on the message's own`)
	flags.StringVar(&given.MessageQueueType, "mqtype", api.QueueJetStream,
		"The broker's type; it is the built-in one unless the metadata has a natsServer")
	flags.StringVar(&given.Kind, "mqtkind", "fission", "What reads the topic")
	command.Hide(flags, "mqtkind")
	metadata := flags.StringArray("metadata", nil,
		"A setting, as `KEY=VALUE`: natsServer, stream, consumer, parallelism, ackWait or deliverPolicy; repeat for more")
	flags.StringVar(&given.Secret, "secret", "", "A secret with the credentials of your own NATS server")
	f.CompleteFlag(cmd, "secret", api.KindSecret)
	for _, name := range []string{"pollinginterval", "cooldownperiod", "minreplicacount", "maxreplicacount"} {
		command.RefuseFlag(flags, name,
			"it configures KEDA, which is not used; to bound the calls at once, give --metadata parallelism=N")
	}
	return func(obj *api.MessageQueueTrigger) (err error) {
		spec := &obj.Spec
		command.Set(flags, "topic", &spec.Topic, given.Topic)
		command.Set(flags, "resptopic", &spec.ResponseTopic, given.ResponseTopic)
		command.Set(flags, "errortopic", &spec.ErrorTopic, given.ErrorTopic)
		command.Set(flags, "maxretries", &spec.MaxRetries, given.MaxRetries)
		command.Set(flags, "contenttype", &spec.ContentType, given.ContentType)
		command.Set(flags, "mqtype", &spec.MessageQueueType, given.MessageQueueType)
		command.Set(flags, "mqtkind", &spec.Kind, given.Kind)
		command.Set(flags, "secret", &spec.Secret, given.Secret)
		if flags.Changed("mqtkind") { // No flag could remove these, and each would cause a warning every time.
			spec.PollingInterval, spec.CooldownPeriod, spec.MinReplicaCount, spec.MaxReplicaCount = nil, nil, nil, nil
			spec.PodSpec = nil
		}
		spec.Metadata, err = command.Pairs("metadata", *metadata, spec.Metadata)
		asked := &api.MessageQueueTrigger{Spec: given}
		api.Default(asked)
		_, _, unsupported := brokers.For(&asked.Spec)
		return cmp.Or(unsupported, err, function(&spec.FunctionReference))
	}
}
