package nats

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// copiedMark is on a stream from the moment that CopyTo makes it until an installation uses it.
const copiedMark = "fission.io/copied"

// CopyTo gives a cluster this broker's topics, with the sequence of each message and the progress of each trigger.
// Nothing else may use either meanwhile. It can be repeated.
func (b *Builtin) CopyTo(ctx context.Context, cluster Cluster) error {
	from, err := b.open("")
	if err != nil {
		return err
	}
	to, err := cluster.Connect()
	if err != nil {
		return err
	}
	defer to.Conn().Close()
	names := from.js.StreamNames(ctx)
	for name := range names.Name() {
		source, err := from.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		if err := copyStream(ctx, source, to); err != nil {
			topic := strings.Replace(source.CachedInfo().Config.Subjects[0], ".", "/", 1)
			return fmt.Errorf("copying topic %s: %w", topic, err)
		}
	}
	return names.Err()
}

func copyStream(ctx context.Context, source jetstream.Stream, to jetstream.JetStream) error {
	info := source.CachedInfo()
	config := topicConfig(clusterRoot+info.Config.Subjects[0], info.Config.MaxBytes, Replicas(to))
	config.FirstSeq, config.Metadata = info.State.FirstSeq, map[string]string{copiedMark: "true"}
	if earlier, err := to.Stream(ctx, config.Name); err == nil {
		if earlier.CachedInfo().Config.Metadata[copiedMark] == "" {
			return errors.New("NATS has it already, from another installation; give each a NATS account of its own")
		}
		if err := to.DeleteStream(ctx, config.Name); err != nil {
			return err
		}
	}
	target, err := to.CreateStream(ctx, config)
	if err != nil {
		return err
	}
	for sequence := info.State.FirstSeq; sequence <= info.State.LastSeq && info.State.Msgs > 0; sequence++ {
		stored, err := source.GetMsg(ctx, sequence)
		if err == nil {
			_, err = to.PublishMsg(ctx, &nats.Msg{Subject: config.Subjects[0], Header: stored.Header, Data: stored.Data})
		}
		if err != nil {
			return err
		}
	}
	consumers := source.ListConsumers(ctx)
	for consumer := range consumers.Info() {
		config := consumer.Config
		if config.Durable == "" {
			continue
		}
		// It goes on at its first unfinished message, so any later one that it has finished comes again.
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, firstUnfinished(consumer)
		config.FilterSubject, config.Replicas, config.Metadata = clusterRoot+config.FilterSubject, 0, nil
		if _, err := target.CreateConsumer(ctx, config); err != nil {
			return err
		}
	}
	return consumers.Err()
}
