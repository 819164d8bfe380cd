package local

import (
	"path/filepath"

	"fission.local/fission/internal/procgroup"
)

// endLeftovers ends what the functions and builds of a server that was killed have left running.
func (e embedded) endLeftovers() {
	for _, ledger := range []string{"run/groups", "building/processes"} {
		records, _ := procgroup.ReadRecords(filepath.Join(e.dataDir(), ledger)) // There is none before the first start.
		// They are read first, so that none can be of a server that starts meanwhile.
		if _, alive, err := e.runLock().holder(); err == nil && !alive {
			records.End()
		}
	}
}
