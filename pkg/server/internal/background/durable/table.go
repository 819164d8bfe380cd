package durable

import "slices"

// Table is a place without a queue: numbered rows, for a user that keeps its own index. A number is written once.
type Table struct{ store store }

// Row is a record, which is read when the table is opened, and perhaps a payload, which is read when it is asked for.
type Row struct {
	Number          uint64
	Record, Payload []byte
}

// OpenTable visits every record, in no fixed order. The record is only lent.
func OpenTable(place Place, visit func(number uint64, record []byte) error) (*Table, error) {
	opened, err := place.open()
	if err != nil {
		return nil, err
	}
	if err := opened.load(visit); err != nil {
		_ = opened.Close()
		return nil, err
	}
	return &Table{opened}, nil
}

// Apply returns once the change is on disk. No crash leaves a record without its payload, or removes a row
// before all are added. Of a row to remove, it only matters whether its Payload is nil. One call at a time may run.
func (t *Table) Apply(add, remove []Row) error {
	var steps [4][]write
	for _, row := range add {
		if row.Payload != nil {
			steps[0] = append(steps[0], write{payloads.of(row.Number), row.Payload})
		}
		steps[1] = append(steps[1], write{records.of(row.Number), row.Record})
	}
	for _, row := range remove {
		steps[2] = append(steps[2], write{key: records.of(row.Number)})
		if row.Payload != nil {
			steps[3] = append(steps[3], write{key: payloads.of(row.Number)})
		}
	}
	if _, transacts := t.store.(*boltFile); transacts {
		steps = [4][]write{slices.Concat(steps[:]...)}
	}
	for _, step := range steps {
		if len(step) == 0 {
			continue
		}
		if err := t.store.apply(step); err != nil {
			return err
		}
	}
	return nil
}

// Payloads has nil for a row that is not there.
func (t *Table) Payloads(numbers []uint64) ([][]byte, error) {
	keys := make([]key, len(numbers))
	for i, number := range numbers {
		keys[i] = payloads.of(number)
	}
	return t.store.get(keys...)
}

// Close must not overlap with Apply.
func (t *Table) Close() error { return t.store.Close() }
