package durable

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"testing"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/nats/natstest"
)

// succession is one stream, and the leaders that follow each other on it.
type succession struct {
	*testing.T
	cluster nats.Cluster
	name    string
	leader  *natsStream
}

// elect returns a new leader, which has not loaded the stream yet.
func (s *succession) elect() *natsStream {
	s.Helper()
	var elected *natsStream
	cluster := s.cluster
	cluster.Leads = func(context.Context) (bool, error) { return s.leader == elected, nil }
	elected, err := openNATS(cluster, s.name, 0)
	s.must(err)
	s.Cleanup(func() { _ = elected.Close() })
	s.leader = elected
	return elected
}

func (s *succession) takeOver() *natsStream {
	s.Helper()
	next := s.elect()
	s.must(next.load(ignore))
	return next
}

func ignore(uint64, []byte) error { return nil }

func (s *succession) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *succession) wantDeposed(err error) {
	s.Helper()
	if !errors.Is(err, errDeposed) {
		s.Errorf("a deposed leader got %v", err)
	}
}

// want compares all that the next leader finds.
func (s *succession) want(want map[uint64]string) {
	s.Helper()
	got := map[uint64]string{}
	s.must(s.elect().load(func(number uint64, value []byte) error {
		got[number] = string(value)
		return nil
	}))
	if !maps.Equal(got, want) {
		s.Errorf("the records are %v, want %v", got, want)
	}
}

func put(number uint64, value string) []write { return []write{{records.of(number), []byte(value)}} }

func TestOnlyTheLatestLeaderWrites(t *testing.T) {
	replicated, _ := natstest.Start(t)
	clusters := map[string]nats.Cluster{"one server": oneServer(t, "max_file: 100MB"), "three servers": replicated}
	for kind, cluster := range clusters {
		for name, test := range map[string]func(*succession){
			"a deposed leader replaces nothing":        replacesNothing,
			"a deposed leader deletes nothing":         deletesNothing,
			"no part of its longest write is stored":   storesNoPartOfALongWrite,
			"it cannot load the stream again":          cannotLoadAgain,
			"a claim that it froze in comes too late":  claimsTooLate,
			"a late attempt undoes no later write":     lateAttemptUndoesNothing,
			"a leader goes on after a foreign message": goesOnAfterAForeignMessage,
		} {
			t.Run(kind+"/"+name, func(t *testing.T) { test(&succession{T: t, cluster: cluster, name: rand.Text()}) })
		}
	}
}

func replacesNothing(s *succession) {
	frozen := s.takeOver()
	s.must(frozen.apply(put(1, "first")))
	s.must(s.takeOver().apply(put(1, "newer")))
	s.wantDeposed(frozen.apply(put(1, "stale")))
	s.want(map[uint64]string{1: "newer"})
}

func deletesNothing(s *succession) {
	frozen := s.takeOver()
	s.must(frozen.apply(put(1, "first")))
	s.takeOver()
	s.wantDeposed(frozen.apply([]write{{key: records.of(1)}}))
	s.want(map[uint64]string{1: "first"})
}

// The later messages of a write name sequences that a short claim would not have passed.
func storesNoPartOfALongWrite(s *succession) {
	frozen := s.takeOver()
	s.takeOver()
	var writes []write
	for number := range uint64(3 * window) {
		writes = append(writes, put(number, "stale")...)
	}
	s.wantDeposed(frozen.apply(writes))
	s.want(nil)
}

func cannotLoadAgain(s *succession) {
	frozen := s.elect()
	next := s.takeOver()
	s.wantDeposed(frozen.load(ignore))
	s.wantDeposed(frozen.apply(put(1, "stale")))
	s.must(next.apply(put(2, "newer")))
	s.want(map[uint64]string{2: "newer"})
}

func claimsTooLate(s *succession) {
	frozen := s.elect()
	ask := frozen.leads
	frozen.leads = func(ctx context.Context) (bool, error) {
		leads, err := ask(ctx)
		if leads { // It freezes with this answer in hand.
			s.takeOver()
		}
		return leads, err
	}
	s.wantDeposed(frozen.apply(put(1, "stale")))
	info, err := s.leader.stream.Info(s.Context())
	s.must(err)
	if info.State.LastSeq != s.leader.last {
		s.Errorf("the stream ends at %d, and its leader's claim at %d", info.State.LastSeq, s.leader.last)
	}
	s.want(nil)
}

func lateAttemptUndoesNothing(s *succession) {
	leader := s.takeOver()
	delayed := *leader
	s.must(leader.apply(put(1, "waiting")))
	s.must(leader.apply(put(1, "done")))
	if err := delayed.publish(s.Context(), delayed.messages(put(1, "waiting"))); err == nil {
		s.Error("the late attempt was acknowledged")
	}
	s.want(map[uint64]string{1: "done"})
}

// The leader must ask for the Lease again, and the first answer fails.
func goesOnAfterAForeignMessage(s *succession) {
	leader := s.takeOver()
	ask := leader.leads
	leader.leads = func(context.Context) (bool, error) {
		leader.leads = ask
		return false, errors.New("connection refused")
	}
	_, err := leader.js.Publish(s.Context(), leader.subject(records.of(1), 0), []byte("foreign"))
	s.must(err)
	s.must(leader.apply(append(put(2, "a"), put(3, "b")...)))
	s.want(map[uint64]string{1: "foreign", 2: "a", 3: "b"})
}
