package durable

import (
	"context"
	"errors"
	"fmt"
	"time"

	natsgo "github.com/nats-io/nats.go"
)

// window is the most messages that are sent before all of them are confirmed. A claim must outnumber the window of the
// leader before, which may be of an earlier release, so no release may lower this.
const window = 128

// claimSubject is where a claim's empty messages go, under the stream's root. Nothing reads them.
const claimSubject = "claim"

var errDeposed = errors.New("another controller leads now")

// claim makes NATS refuse every message that is still on its way, whether an earlier leader or this one has sent it.
//
// Each message names the sequence that it must follow, and NATS stores it only there. Whoever wrote last can have
// named at most a window of sequences beyond the stream's end, so a claim uses those up with empty messages.
// To write again, that writer must learn the new end, which only a claim does.
func (s *natsStream) claim(ctx context.Context) error {
	if s.claimed {
		return nil
	}
	// No server answers while the stream has lost its own leader, so asking again is quicker than waiting.
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	info, err := s.stream.Info(brief)
	if err != nil {
		return err
	}
	// In this order, the end that was read is from before any successor's claim, however long this process freezes.
	if err := s.checkLead(ctx); err != nil {
		return err
	}
	s.last = info.State.LastSeq
	empty := make([]*natsgo.Msg, window)
	for i := range empty {
		empty[i] = &natsgo.Msg{Subject: s.root + claimSubject}
	}
	return s.publish(ctx, empty)
}

func (s *natsStream) checkLead(ctx context.Context) error {
	if s.leads == nil {
		return nil
	}
	leads, err := s.leads(ctx)
	if err != nil { // As a timeout, it is tried again.
		return fmt.Errorf("%w: asking which controller leads: %w", natsgo.ErrTimeout, err)
	}
	if !leads {
		return errDeposed
	}
	return nil
}
