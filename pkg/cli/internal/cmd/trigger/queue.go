package trigger

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Queue is the mqtrigger command.
func Queue(f *cmdutil.Factory) *cobra.Command {
	edit := editor[*api.MessageQueueTrigger]{
		flags:    func(cmd *cobra.Command) func(*api.MessageQueueTrigger) error { return queueFlags(f, cmd) },
		required: []string{"topic"},
		initial:  &api.MessageQueueTrigger{Spec: api.MessageQueueTriggerSpec{RetryFor: api.DefaultRetryFor}},
		updated:  "message queue trigger '%s' updated",
	}
	resource := cmdutil.Resource[*api.MessageQueueTrigger]{
		Command: "mqt", Sample: "orders", Columns: view.QueueColumns(f.Session), Deleted: triggerDeleted,
	}
	return cmdutil.Group("mqtrigger mqt messagequeue", "Call functions for the messages on a topic",
		edit.create(f, "Create a message queue trigger",
			"fission mqt create orders --function hello --topic orders --resptopic done --errortopic failed"),
		getCommand(f, resource),
		edit.update(f, "Change a message queue trigger", "fission mqt update orders --maxretries 3 --metadata parallelism=4"),
		resource.Wait(f),
		resource.Delete(f),
		listCommand(f, resource),
	)
}

func queueFlags(f *cmdutil.Factory, cmd *cobra.Command) func(*api.MessageQueueTrigger) error {
	var given api.MessageQueueTriggerSpec
	flags, function := cmd.Flags(), targetFlags(f, cmd)
	flags.StringVar(&given.Topic, "topic", "", "The topic to read")
	flags.StringVar(&given.ResponseTopic, "resptopic", "", "A topic for the function's answers")
	flags.StringVar(&given.ErrorTopic, "errortopic", "", "A topic for the messages that fail every time")
	flags.IntVar(&given.MaxRetries, "maxretries", 0,
		"Attempts after the first, whatever the failure, in place of --retry-for")
	flags.StringVar(&given.RetryFor, "retry-for", api.DefaultRetryFor,
		"For how long, as a `duration`, to retry a message after a 5xx, 408, 429 or timeout")
	cmd.MarkFlagsMutuallyExclusive("maxretries", "retry-for")
	flags.StringVarP(&given.ContentType, "contenttype", "c", "",
		"Content-Type of the calls (default: the message's own, or else application/json)")
	flags.StringVar(&given.MessageQueueType, "mqtype", api.QueueJetStream,
		"kafka, rabbitmq or nats-jetstream, which is the built-in broker unless the metadata has a natsServer")
	flags.StringVar(&given.Kind, "mqtkind", "fission", "What reads the topic")
	cmdutil.Hide(flags, "mqtkind")
	metadata := flags.StringArray("metadata", nil,
		"A setting of the broker, as `KEY=VALUE`, such as bootstrapServers, host, natsServer or parallelism; repeat for more")
	flags.StringVar(&given.Secret, "secret", "", "A secret with the credentials of your own broker")
	f.CompleteFlag(cmd, "secret", api.KindSecret)
	applyScalerFlags := scalerFlags(flags)
	return func(obj *api.MessageQueueTrigger) (err error) {
		spec := &obj.Spec
		isNew := spec.Topic == ""
		cmdutil.Set(flags, "topic", &spec.Topic, given.Topic)
		cmdutil.Set(flags, "resptopic", &spec.ResponseTopic, given.ResponseTopic)
		cmdutil.Set(flags, "errortopic", &spec.ErrorTopic, given.ErrorTopic)
		if flags.Changed("maxretries") {
			spec.MaxRetries, spec.RetryFor = given.MaxRetries, ""
		} else if flags.Changed("retry-for") {
			spec.MaxRetries, spec.RetryFor = 0, given.RetryFor
		}
		cmdutil.Set(flags, "contenttype", &spec.ContentType, given.ContentType)
		cmdutil.Set(flags, "mqtype", &spec.MessageQueueType, given.MessageQueueType)
		cmdutil.Set(flags, "mqtkind", &spec.Kind, given.Kind)
		cmdutil.Set(flags, "secret", &spec.Secret, given.Secret)
		applyScalerFlags(spec)
		spec.Metadata, err = cmdflags.Pairs("metadata", *metadata, spec.Metadata)
		if isNew {
			useFissionDefaults(spec)
		}
		if err == nil && len(cmdutil.Changed(flags, "mqtype", "mqtkind", "metadata")) > 0 {
			err = checkBroker(obj)
		}
		return cmp.Or(refuseCredentials(*metadata), err, function(&spec.FunctionReference))
	}
}

// refuseCredentials looks only at the flags, so that a stored trigger which has some can still be changed.
func refuseCredentials(pairs []string) error {
	metadata, _ := cmdflags.Pairs("metadata", pairs, nil) // Its caller has that error already.
	_, held := (&api.MessageQueueTriggerSpec{Metadata: metadata}).WithoutCredentials()
	if len(held) == 0 {
		return nil
	}
	return fmt.Errorf("the metadata %[1]q holds a credential, which anyone who reads the trigger would see\n"+
		"Put it in a Secret, and add --secret login: fission secret create login --from-literal %[1]s=VALUE", held[0])
}

// scalerFlags are Fission's for KEDA. They are stored, and the server warns that they have no effect.
func scalerFlags(flags *pflag.FlagSet) func(*api.MessageQueueTriggerSpec) {
	fields := func(spec *api.MessageQueueTriggerSpec) map[string]**int32 {
		return map[string]**int32{
			"pollinginterval": &spec.PollingInterval, "cooldownperiod": &spec.CooldownPeriod,
			"minreplicacount": &spec.MinReplicaCount, "maxreplicacount": &spec.MaxReplicaCount,
		}
	}
	given := map[string]*int32{}
	for name := range fields(&api.MessageQueueTriggerSpec{}) {
		given[name] = flags.Int32(name, 0, "A setting of KEDA, which has no effect")
		cmdutil.Hide(flags, name)
	}
	return func(spec *api.MessageQueueTriggerSpec) {
		for name, field := range fields(spec) {
			if flags.Changed("mqtkind") { // No other flag could remove these, and each would cause a warning every time.
				*field, spec.PodSpec = nil, nil
			}
			cmdutil.Set(flags, name, field, given[name])
		}
	}
}

// useFissionDefaults keeps the meaning of Fission's commands, whose defaults are the type kafka and the kind keda.
func useFissionDefaults(spec *api.MessageQueueTriggerSpec) {
	if spec.MessageQueueType == "" && spec.Metadata["bootstrapServers"]+spec.Metadata["brokerList"] != "" {
		spec.MessageQueueType = api.QueueKafka
	}
	if spec.Kind == "" && (spec.MessageQueueType == api.QueueKafka || spec.MessageQueueType == api.QueueRabbitMQ) {
		spec.Kind = api.QueueKindKEDA
	}
}

// checkBroker refuses a trigger that the server would store and not run. Only the server knows its default brokers.
func checkBroker(obj *api.MessageQueueTrigger) error {
	asked := obj.DeepCopy()
	api.Default(asked)
	_, _, err := brokers.Defaults{KafkaBrokers: "unknown"}.For(&asked.Spec)
	return err
}
