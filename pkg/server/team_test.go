package server

import (
	"os"
	"path/filepath"
	"testing"

	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/team/users"
)

func TestUsersOfTheFirstFormatMoveToOtherStorage(t *testing.T) {
	// The digest is that of "fission_sample".
	const stored = `[{"name":"ci","role":"deployer","allow":["shop"],` +
		`"digest":"1164fecd4e808e03dd4325424010694309493b7b5d59db4567f249530381ad64"}]`
	from, to := t.TempDir(), statefile.Local(t.TempDir())
	if err := os.WriteFile(filepath.Join(from, users.FileName), []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := copyTeam(statefile.Local(from), to); err != nil {
		t.Fatal(err)
	}
	team, _, err := openTeam(controllerParts{storage: storage{files: to}})
	if err != nil {
		t.Fatal(err)
	}
	if user, present := team.Find("fission_sample"); present == nil || !user.Allows("shop") || user.Allows("other") {
		t.Errorf("got %+v", user)
	}
}
