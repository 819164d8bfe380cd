package workload

import "time"

// Warm is a template, or a spare that has loaded dependencies. An agent makes it unasked, and the executor drops it
// when it is unused or not worth its memory.
type Warm struct {
	ID string `json:"id"`
	// Function is the one that it was made for, and whose variables it may hold.
	Function Key `json:"function"`
	// PIDs are the leaders of its process groups. Whoever reports it measures their Bytes.
	PIDs  []int `json:"-"`
	Bytes int64 `json:"bytes,omitempty"`
	// Saves is how much sooner an instance starts from it.
	Saves time.Duration `json:"saves,omitempty"`
	// Used is when an instance last started from it, or else when it was made.
	Used time.Time `json:"used"`
}
