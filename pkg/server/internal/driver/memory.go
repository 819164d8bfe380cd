package driver

import (
	"time"

	"fission.local/fission/pkg/server/internal/workload"
)

// Memory is what the things cost that the executor may keep only to spare later starts.
type Memory struct {
	// Free is how many more bytes the machine has, or math.MaxInt64 if that is unknown.
	Free int64
	// Instances has the bytes of each one that was asked about, by ID. Zero stands for unknown.
	Instances map[string]int64
	// Spares is by environment. It lacks a pool that has none ready to measure, or that more would not speed up.
	Spares map[Key]Spare
	Warm   []workload.Warm
}

// Spare describes each further generic instance of a pool.
type Spare struct {
	Bytes int64
	Saves time.Duration
}
