package snapshot_test

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strconv"
	"testing"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

func TestCallsPassThroughAPipeInLittleMemory(t *testing.T) {
	const count, size = 400, 100 << 10
	var peak uint64
	measure := func(i int) {
		if i%100 == 99 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		}
	}
	measure(99)
	idle := peak
	call := func(i int) api.SavedCall {
		return api.SavedCall{
			AsyncCall: api.AsyncCall{ID: strconv.Itoa(i), Namespace: []string{"even", "odd"}[i%2]},
			HTTP:      bytes.Repeat([]byte{byte(i)}, size),
		}
	}
	calls, err := snapshot.SpoolRecords(newSpool(t, 1), func(yield func(api.SavedCall, error) bool) {
		for i := 0; i < count && yield(call(i), nil); i++ {
			measure(i)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	s := snapshot.New(snapshot.Own)
	s.Calls = calls
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(snapshot.Write(t.Context(), writer, s, quiet)) }()
	back, err := snapshot.Read(reader, newSpool(t, 1), quiet)
	if err != nil {
		t.Fatal(err)
	}
	back.KeepNamespace("odd")
	next := 1
	for got, err := range back.Calls.All(t.Context()) {
		if want := call(next); err != nil || got.ID != want.ID || !bytes.Equal(got.HTTP, want.HTTP) {
			t.Fatalf("got call %s and the error %v, want call %d", got.ID, err, next)
		}
		measure(next)
		next += 2
	}
	if next != count+1 || back.Calls.Count() != count/2 || peak-idle > count*size/4 {
		t.Errorf("read up to call %d, counted %d, and held %d bytes", next, back.Calls.Count(), peak-idle)
	}
}

func TestAnExportThatBreaksOffIsNoDump(t *testing.T) {
	broken := errors.New("the server has gone")
	_, err := snapshot.SpoolRecords(newSpool(t, 1), func(yield func(api.QueueRecord, error) bool) {
		_ = yield(api.QueueRecord{Namespace: "shop"}, nil) && yield(api.QueueRecord{}, broken)
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
