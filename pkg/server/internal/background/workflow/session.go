package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// checkpointEntries is the most entries that are replayed to wake a run.
const checkpointEntries = 32

// session is a run in memory, which its worker and the API's requests share. A run that only waits has none.
type session struct {
	engine          *Engine
	namespace, name string
	changed         notify.Signal

	// mu guards the rest, and is held until a write is on disk. So nobody sees or acts on what a crash could undo.
	mu     sync.Mutex
	item   durable.Item[record]
	origin *origin
	run    *machine.Run // Nil if it must be read.
	// calls has a function that withdraws each call that the worker has in hand, unless that is under way.
	calls map[attempt]context.CancelFunc
	// trouble is why the run cannot go on now.
	trouble string
}

type attempt struct {
	step   string
	number int
}

func (e *Engine) open(namespace, name string) (_ *session, done func()) {
	return e.sessions.use(idOf(namespace, name), func() *session {
		return &session{engine: e, namespace: namespace, name: name}
	})
}

// with calls act on a run that has been read, with its lock held.
func (e *Engine) with(namespace, name string, act func(s *session) error) error {
	s, done := e.open(namespace, name)
	defer done()
	return s.locked(act)
}

func (s *session) locked(act func(s *session) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.run == nil {
		if err := s.read(); err != nil {
			return err
		}
	}
	return act(s)
}

func (s *session) read() error {
	for item, err := range s.engine.queue.Read(durable.Filter{ID: idOf(s.namespace, s.name)}) {
		if err != nil {
			return err
		} else if item.Payload == nil { // It has just been deleted.
			break
		}
		s.item, s.origin = item, &origin{}
		if err := json.Unmarshal(item.Payload, s.origin); err != nil {
			return fmt.Errorf("reading run %s: %w", item.Record.id(), err)
		}
		s.item.Payload, s.item.Result = nil, nil
		return s.replay(item.Result)
	}
	return notFound(s.namespace, s.name)
}

// checkpoint spares replaying a run's first entries.
type checkpoint struct {
	Entries int          `json:"entries"`
	Run     *machine.Run `json:"run"`
}

func (s *session) replay(stored []byte) error {
	r := &s.item.Record
	from := checkpoint{Run: machine.New(&s.origin.Spec, r.UID)}
	// Where there are no transactions, a crash may have left a checkpoint without its record.
	if json.Unmarshal(stored, &from) != nil || from.Entries != r.Checkpoint || from.Entries == 0 {
		from, r.Checkpoint = checkpoint{Run: machine.New(&s.origin.Spec, r.UID)}, 0
	}
	facts, entries, err := s.facts(from.Entries)
	if err != nil {
		return err
	}
	for _, fact := range facts {
		from.Run.Apply(fact)
	}
	s.run, r.Entries = from.Run, entries
	return nil
}

// facts returns those that follow some entries, or all. It also counts the entries that there are.
func (s *session) facts(skip int) (facts []machine.Fact, entries int, _ error) {
	if skip == 0 {
		facts = slices.Clone(s.origin.Facts)
	}
	journal, err := s.engine.queue.Journal(s.item, skip)
	for _, entry := range journal {
		var more []machine.Fact
		err = errors.Join(err, json.Unmarshal(entry, &more))
		facts = append(facts, more...)
	}
	return facts, skip + len(journal), err
}

// commit applies the facts that have an effect, and stores them in one write. After an error the run is as it was.
func (s *session) commit(facts ...machine.Fact) error {
	next, at := s.item.Record, now()
	var entry []json.RawMessage
	for _, fact := range facts {
		if fact.At = at; !s.run.Takes(fact) {
			continue
		}
		text := document.Encode(fact)
		if limit := s.engine.historyLimit; next.HistoryBytes+int64(len(text)) > limit && fact.Kind != machine.Cancelled {
			if fact = tooLong(limit); !s.run.Takes(fact) {
				continue
			}
			text = document.Encode(fact)
		}
		s.run.Apply(fact)
		entry = append(entry, text)
		next.HistoryBytes += int64(len(text))
		next.Paused = next.Paused && fact.Kind != machine.Resumed
	}
	if entry == nil {
		return nil
	}
	next.Entries++
	next.follow(s.run, at)
	var state []byte
	// A run that stays awake has no use for a checkpoint.
	rests := next.Phase.Finished() || next.At.Sub(at) > linger
	if rests && next.Entries-next.Checkpoint >= checkpointEntries {
		state = document.Encode(checkpoint{next.Entries, s.run})
		next.Checkpoint, next.CheckpointBytes = next.Entries, int64(len(state))
	}
	defer s.changed.Raise()
	if err := s.engine.queue.Append(&s.item, next, document.Encode(entry), state); err != nil {
		s.run = nil
		return explain(err, next.identity)
	}
	for call, withdraw := range s.calls {
		if !s.run.Wants(call.step, call.number) {
			withdraw()
		}
	}
	return nil
}

func tooLong(limit int64) machine.Fact {
	return machine.Fact{Kind: machine.Aborted, At: now(), Failure: machine.Failuref(api.ErrorPermanent,
		"the run's history has reached its limit of %d bytes; let a run that goes on for ever start another", limit)}
}

// shown is the run with all that a list leaves out.
func (s *session) shown() *api.WorkflowRun {
	run := s.item.Record.listed()
	run.Labels, run.Annotations, run.Spec.Input = s.origin.Labels, s.origin.Annotations, s.origin.Facts[0].Data
	status := &run.Status
	status.Output, status.RecentEvents, status.Definition = s.run.Output, slices.Clone(s.run.Recent), &s.origin.Spec
	accepted := store.Condition(api.ConditionAccepted, true, "Stored", "")
	accepted.LastTransitionTime = run.CreationTimestamp
	status.Conditions = append(status.Conditions, accepted)
	status.Revisions = map[string]int{}
	for name, revision := range s.run.Revisions {
		if revision != 0 {
			status.Revisions[name] = revision
		}
	}
	if s.trouble != "" && !status.Phase.Finished() {
		status.Message = s.trouble
	}
	return run
}
