package kafka

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/broker"
)

// partition handles its records one at a time. While it is behind, its fetching is paused: that bounds
// its memory, and a message that keeps failing holds back no other partition.
type partition struct {
	member  *member
	name    map[string][]int32
	arrived chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	waiting []*kgo.Record
	bytes   int // Of the waiting records.
}

// readAhead is how much may wait in a partition before it is paused.
const readAhead = 1 << 20

func startPartition(ctx context.Context, m *member, number int32) *partition {
	p := &partition{
		member: m, name: map[string][]int32{m.topic: {number}},
		arrived: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	ctx, p.stop = context.WithCancel(ctx)
	go p.run(ctx)
	return p
}

func (p *partition) add(records []*kgo.Record) {
	const recordOverhead = 200
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, records...)
	for _, record := range records {
		p.bytes += len(record.Key) + len(record.Value) + recordOverhead
	}
	if p.bytes > readAhead {
		p.member.client.PauseFetchPartitions(p.name)
	}
	select {
	case p.arrived <- struct{}{}:
	default:
	}
}

func (p *partition) takeWaiting() (records []*kgo.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bytes > readAhead {
		p.member.client.ResumeFetchPartitions(p.name)
	}
	records, p.waiting, p.bytes = p.waiting, nil, 0
	return records
}

func (p *partition) run(ctx context.Context) {
	defer close(p.stopped)
	for {
		select {
		case <-p.arrived:
		case <-ctx.Done():
			return
		}
		for _, record := range p.takeWaiting() {
			if !record.Attrs.IsControl() && !p.finish(ctx, record) {
				return
			}
			p.member.client.MarkCommitRecords(record)
		}
	}
}

func (p *partition) finish(ctx context.Context, record *kgo.Record) bool {
	outcome, _ := broker.Finish(ctx, 1, func(attempt int) broker.Outcome {
		select {
		case p.member.slots <- struct{}{}:
			defer func() { <-p.member.slots }()
			return p.member.handler.Handle(ctx, broker.Delivery{Message: decode(record), Attempt: attempt, Native: record})
		case <-ctx.Done():
			return broker.Outcome{}
		}
	})
	return outcome.Done
}
