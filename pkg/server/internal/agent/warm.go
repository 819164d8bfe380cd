package agent

import "fission.local/fission/pkg/server/internal/workload"

// Warm lists the host's templates. It does no I/O.
func (*Host) Warm() []workload.Warm { return nil }

// DropWarm ends one of those, without blocking. The instances that started from it run on.
func (*Host) DropWarm(string) {}
