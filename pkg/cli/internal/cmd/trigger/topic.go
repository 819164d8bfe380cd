package trigger

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Topic is the topic command.
func Topic(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("topic", "Publish and read the messages that queue triggers get",
		topicPublish(f), topicRead(f), topicReplay(f), topicList(f), topicDelete(f))
}

// onTopic makes a command take a topic's name, and gives run the topic and a client.
func onTopic(
	f *cmdutil.Factory, cmd *cobra.Command, run func(ctx context.Context, client *api.Client, topic api.TopicRef) error,
) *api.TopicRef {
	topic := &api.TopicRef{}
	cmdutil.Named(cmd, &topic.Name)
	cmdutil.Alias(cmd.Flags(), "name", "topic")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := api.ValidateTopic(topic.Name); err != nil {
			return err
		}
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		topic.Namespace = f.Namespace()
		return run(cmd.Context(), client, *topic)
	}
	return topic
}

func brokerFlag(f *cmdutil.Factory, cmd *cobra.Command, topic *api.TopicRef) {
	cmd.Flags().StringVar(&topic.Trigger, "mqtrigger", "", "Use the broker of this trigger, not the built-in one")
	f.CompleteFlag(cmd, "mqtrigger", api.KindMessageQueueTrigger)
}

func topicReplay(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay TOPIC", Short: "Give failed messages again to the trigger that failed on them",
		Long: `Replay the failed messages of the triggers that have TOPIC as their error topic or, if there are none,
of those that read it. Each message becomes an asynchronous call, which "fission call list" shows.
None is replayed twice unless it fails again.`,
		Example: "fission topic replay failed",
	}
	topic := onTopic(f, cmd, func(ctx context.Context, client *api.Client, topic api.TopicRef) error {
		count, err := client.ReplayTopic(ctx, topic)
		if err == nil {
			f.IO.Linef("%s replayed", view.Plural(count, "message"))
		}
		return err
	})
	cmd.Flags().StringVar(&topic.Trigger, "mqtrigger", "", "Replay only this trigger's messages")
	f.CompleteFlag(cmd, "mqtrigger", api.KindMessageQueueTrigger)
	return cmd
}

func topicList(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the built-in broker's topics", Example: "fission topic list",
	}
	namespace := f.NamespacesFlag(cmd)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := f.Client(cmd.Context())
		if err != nil {
			return err
		}
		topics, err := client.ListTopics(cmd.Context(), namespace())
		if err != nil {
			return err
		}
		return cmdutil.Print(f.IO, format, []view.Column[api.Topic]{
			{Header: "NAME", Value: func(topic api.Topic) string { return topic.Name }},
			{Header: "NAMESPACE", Value: func(topic api.Topic) string { return topic.Namespace }},
			{Header: "MESSAGES", Value: func(topic api.Topic) string { return strconv.FormatUint(topic.Messages, 10) }},
			{Header: "WAITING", Value: func(topic api.Topic) string { return strconv.FormatUint(topic.Waiting, 10) }},
			{Header: "SIZE", Value: func(topic api.Topic) string { return term.Size(int64(topic.Bytes)) }},
			{Header: "LAST_MESSAGE", Value: func(topic api.Topic) string { return f.IO.When(topic.LastMessage, f.Now()) }},
		}, topics)
	}
	return cmd
}

func topicDelete(f *cmdutil.Factory) *cobra.Command {
	var ignoreNotFound, force bool
	cmd := &cobra.Command{
		Use: "delete TOPIC", Aliases: []string{"rm"},
		Short: "Delete a topic of the built-in broker, with its messages", Example: "fission topic delete orders",
	}
	onTopic(f, cmd, func(ctx context.Context, client *api.Client, topic api.TopicRef) error {
		if !force {
			if err := refuseUnfinished(ctx, client, topic); err != nil {
				return err
			}
		}
		err := client.DeleteTopic(ctx, topic.Namespace, topic.Name)
		if err == nil {
			f.IO.Linef("topic '%s' deleted", topic.Name)
		} else if ignoreNotFound && apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	cmd.Flags().BoolVar(&ignoreNotFound, "ignorenotfound", false, "Succeed if it does not exist")
	cmd.Flags().BoolVarP(&force, "force", "f", false, "Delete it although a trigger has yet to finish its messages")
	return cmd
}

func refuseUnfinished(ctx context.Context, client *api.Client, topic api.TopicRef) error {
	const advice = "To discard them with the topic, add --force"
	topics, err := client.ListTopics(ctx, topic.Namespace)
	at := slices.IndexFunc(topics, func(other api.Topic) bool { return other.Name == topic.Name })
	if err != nil || at < 0 || topics[at].Messages == 0 {
		return err
	}
	if waiting := topics[at].Waiting; waiting > 0 {
		return fmt.Errorf("topic %q has %s\n%s", topic.Name, view.Plural(int(waiting), "unfinished message"), advice)
	}
	triggers, err := api.Of[*api.MessageQueueTrigger](client).List(ctx, topic.Namespace)
	for _, trigger := range triggers {
		if trigger.Spec.ErrorTopic == topic.Name && !api.ReadsOutsideBroker(trigger) {
			return fmt.Errorf("topic %q has %s, and is where trigger %q keeps its failures for a replay\n%s",
				topic.Name, view.Plural(int(topics[at].Messages), "message"), trigger.Name, advice)
		}
	}
	return err
}
