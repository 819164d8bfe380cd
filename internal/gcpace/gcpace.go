// Package gcpace keeps a busy process with a small heap from collecting garbage many times a second. Each collection
// has a fixed cost, and by default Go starts one whenever the heap has doubled.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	defaultPercent = 100
	// maxHeadroom bounds the garbage that a small heap may gather.
	maxHeadroom = 32 << 20
	// smallestHeap is where Go stops scaling: a smaller heap gets as much room as one of this size.
	smallestHeap = 4 << 20
)

// Start adjusts the whole process after each collection from now on, unless GOGC is set.
func Start() {
	if os.Getenv("GOGC") == "" {
		adjustAfterNext(time.Now(), read("/gc/heap/allocs:bytes"))
	}
}

func adjustAfterNext(since time.Time, allocatedBefore float64) {
	// The next collection finds this object unreachable. An object without a pointer could share a live one's memory.
	runtime.AddCleanup(new(*int), func(struct{}) {
		now, allocated := time.Now(), read("/gc/heap/allocs:bytes")
		debug.SetGCPercent(percent((allocated-allocatedBefore)/now.Sub(since).Seconds(), read("/gc/heap/live:bytes")))
		adjustAfterNext(now, allocated)
	}, struct{}{})
}

// percent is the GOGC that leaves room for one second's garbage, so an idle process takes no more memory than before.
func percent(bytesPerSecond, liveBytes float64) int {
	return max(defaultPercent, int(100*min(bytesPerSecond, maxHeadroom)/max(liveBytes, smallestHeap)))
}

func read(name string) float64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}
