package keyed

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
)

// reopenPause keeps the requests to a store that is down from each waiting for an attempt of its own.
const reopenPause = time.Second

// batch is the writes that share one sync: all that were made while the batch before was being synced.
type batch struct {
	add, remove []durable.Row
	entries     []*entry
	bytes       int
	done        chan struct{}
	err         error
}

func (b *batch) finish(err error) {
	for _, e := range b.entries {
		if !e.inline() {
			e.Value = nil
		}
	}
	b.add, b.remove, b.entries, b.err = nil, nil, nil, err
	close(b.done)
}

// do runs a step alone on the index, in which no key has expired, and returns once all that the step can have seen
// or changed is on disk. That makes every operation linearizable, its refusal included.
func (s *Store) do(step func() error) error {
	s.mu.Lock()
	if err := s.open(); err != nil {
		s.mu.Unlock()
		return unavailable(err)
	}
	for now := s.now(); len(s.expiring) > 0 && !s.expiring[0].Expires.After(now); {
		s.erase(s.expiring[0])
	}
	refusal := step()
	latest := s.latest
	s.mu.Unlock()
	if latest == nil {
		return refusal
	}
	<-latest.done
	if latest.err != nil {
		return unavailable(latest.err)
	}
	return refusal
}

// open reads the index, at the first use and after a write has failed.
func (s *Store) open() error {
	switch {
	case s.closed:
		return errors.New("the controller is stopping")
	case s.table != nil:
		return nil
	case time.Since(s.failedAt) < reopenPause:
		return s.failure
	}
	s.table, s.failure = s.load()
	if s.failure != nil {
		s.failedAt = time.Now()
	}
	return s.failure
}

func (s *Store) load() (*durable.Table, error) {
	// Numbers begin at the time, so that no new row meets a payload that a crash has left without a record.
	s.index, s.number = index{spaces: map[api.Reference]space{}}, uint64(time.Now().UnixMicro())
	var replaced []durable.Row
	table, err := durable.OpenTable(s.place, func(number uint64, text []byte) error {
		e := &entry{number: number}
		if err := json.Unmarshal(text, &e.record); err != nil {
			return fmt.Errorf("record %d: %w", number, err)
		}
		s.number = max(s.number, number)
		if other := s.find(e.Keyspace, e.Key); other != nil && other.number > number {
			replaced = append(replaced, e.removal())
		} else if old := s.put(e); old != nil && old.number < number {
			replaced = append(replaced, old.removal())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := table.Apply(nil, replaced); err != nil {
		return nil, errors.Join(err, table.Close())
	}
	return table, nil
}

func (e *entry) removal() durable.Row {
	if e.inline() {
		return durable.Row{Number: e.number}
	}
	return durable.Row{Number: e.number, Payload: []byte{}}
}

// save and erase change the index, and are for the steps of do.
func (s *Store) save(keyspace api.Reference, saved api.StateEntry) {
	s.number++
	e := &entry{number: s.number, record: record{
		Keyspace: keyspace, Key: saved.Key, Version: saved.Version, Expires: saved.Expires, Bytes: len(saved.Value),
	}}
	row := durable.Row{Number: e.number, Payload: saved.Value}
	if e.inline() {
		// The buffer that the value was read into may be much larger.
		e.Value, row.Payload = append([]byte{}, saved.Value...), nil
	}
	row.Record, _ = json.Marshal(e.record) // Its time has come from JSON or from a duration.
	if !e.inline() {
		e.Value = saved.Value
	}
	b := s.gathering()
	b.add, b.entries = append(b.add, row), append(b.entries, e)
	b.bytes += e.Bytes
	if old := s.put(e); old != nil {
		b.remove = append(b.remove, old.removal())
	}
}

func (s *Store) erase(e *entry) {
	s.remove(e)
	b := s.gathering()
	b.remove = append(b.remove, e.removal())
}

func (s *Store) gathering() *batch {
	if s.next == nil {
		s.next = &batch{done: make(chan struct{})}
		if s.latest == nil {
			s.writer.Go(s.writeBatches)
		}
		s.latest = s.next
	}
	return s.next
}

func (s *Store) writeBatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.next != nil && s.table != nil {
		b, table := s.next, s.table
		s.next = nil
		s.mu.Unlock()
		err := table.Apply(b.add, b.remove)
		s.mu.Lock()
		b.finish(err)
		if err != nil { // What is stored is unknown now, so it is read again.
			_ = table.Close()
			s.table, s.failure = nil, err
		}
	}
	if s.next != nil { // It was decided on top of the one that has failed.
		s.next.finish(s.failure)
	}
	s.next, s.latest = nil, nil
}

// Close waits for the writes that are under way.
func (s *Store) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.writer.Wait()
	if s.table != nil {
		_ = s.table.Close()
	}
}
