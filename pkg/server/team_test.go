package server

import (
	"os"
	"path/filepath"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/team/users"
)

func TestOnlyAnEmbeddedServerWithoutConfinementBarsDeployers(t *testing.T) {
	for info, want := range map[[2]string]bool{
		{"embedded", "none"}: true, {"embedded", ""}: true, {"embedded", "files"}: false, {"kubernetes", ""}: false,
	} {
		team, _, err := openTeam(controllerParts{
			storage: storage{files: statefile.Local(t.TempDir())},
			info:    api.ServerInfo{Backend: info[0], Confinement: api.Confinement(info[1])},
		})
		if err != nil || team.Unconfined != want {
			t.Errorf("%v: got %t, %v", info, team.Unconfined, err)
		}
	}
}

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
