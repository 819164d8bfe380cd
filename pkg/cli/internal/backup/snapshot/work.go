package snapshot

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"

	"fission.local/fission/pkg/server/api"
)

// The limits on the calls of a dump, and likewise on its queues. Only one record at a time is in memory.
const (
	MaxRecordBytes  = 1 << 30
	MaxRecordsBytes = 256 << 30
)

// Record is one piece of unfinished work.
type Record interface {
	api.SavedCall | api.SavedRun | api.QueueRecord
}

// Records are JSON lines in a spool. The zero value has none.
type Records[T Record] struct {
	content Content
	// ByNamespace counts them. Those of a namespace that is not in it are passed over.
	ByNamespace map[string]int
}

func namespaceOf[T Record](record T) string {
	if call, ok := any(record).(api.SavedCall); ok {
		return call.Namespace
	}
	if run, ok := any(record).(api.SavedRun); ok {
		return run.Namespace
	}
	return any(record).(api.QueueRecord).Namespace
}

// SpoolRecords stores all that a sequence yields.
func SpoolRecords[T Record](spool *Spool, records iter.Seq2[T, error]) (Records[T], error) {
	saved := Records[T]{ByNamespace: map[string]int{}}
	lines := Lines(func(yield func(T, error) bool) {
		for record, err := range records {
			saved.ByNamespace[namespaceOf(record)]++
			if !yield(record, err) {
				return
			}
		}
	})
	defer lines.Close()
	_, content, err := spool.addRecords(lines)
	if err != nil {
		return Records[T]{}, err
	}
	saved.content = content
	return saved, nil
}

// Lines encodes records as they are read. Closing it ends the sequence.
func Lines[T Record](records iter.Seq2[T, error]) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		buffer := bufio.NewWriterSize(writer, 64<<10)
		encoder := json.NewEncoder(buffer)
		for record, err := range records {
			if err == nil {
				err = encoder.Encode(record)
			}
			if err != nil {
				writer.CloseWithError(err)
				return
			}
		}
		writer.CloseWithError(buffer.Flush())
	}()
	return reader
}

// All yields the records in their order.
func (r Records[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for record, err := range r.decode(ctx) {
			if (err != nil || r.ByNamespace[namespaceOf(record)] > 0) && !yield(record, err) {
				return
			}
		}
	}
}

// decode ends at the first error.
func (r Records[T]) decode(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		if r.content.Size == 0 {
			return
		}
		content, err := r.content.Open(ctx)
		if err != nil {
			yield(none, err)
			return
		}
		defer content.Close()
		lines := bufio.NewScanner(content)
		lines.Buffer(make([]byte, 64<<10), MaxRecordBytes)
		for number := 1; lines.Scan(); number++ {
			var record T
			if err := json.Unmarshal(lines.Bytes(), &record); err != nil {
				yield(none, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if !yield(record, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(none, &LimitError{"a call or a message", MaxRecordBytes})
		} else if err != nil {
			yield(none, err)
		}
	}
}

// Count is the number of records.
func (r Records[T]) Count() (total int) {
	for _, count := range r.ByNamespace {
		total += count
	}
	return total
}

func (r Records[T]) keepNamespace(namespace string) {
	maps.DeleteFunc(r.ByNamespace, func(other string, _ int) bool { return other != namespace })
}

// readRecords takes the member of that name, if it comes next, and checks that each of its lines can be read.
func readRecords[T Record](r *reader, name string, into *Records[T]) error {
	if r.member.Name != name {
		return nil
	}
	sum, content, err := r.spool.addRecords(r.tar)
	if err != nil {
		return err
	}
	*into = Records[T]{content: content, ByNamespace: map[string]int{}}
	for record, err := range into.decode(context.Background()) {
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		into.ByNamespace[namespaceOf(record)]++
	}
	fmt.Fprintf(&r.summed, "%s  %s\n", sum, name)
	return r.next()
}
