package procgroup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestANewLedgerEndsOnlyWhatWasRecorded(t *testing.T) {
	dir := t.TempDir()
	start := func(dir string) (*exec.Cmd, *Group) {
		command := exec.Command("sleep", "600")
		ledger, err := OpenLedger(dir)
		if err != nil {
			t.Fatal(err)
		}
		group, err := ledger.Start(command)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(group.Kill)
		return command, group
	}
	leftover, _ := start(dir)
	bystander, group := start(t.TempDir())
	// The bystander has the id of a process that an earlier run recorded.
	_ = os.WriteFile(filepath.Join(dir, fmt.Sprintf("v1 %d long-ago", group.PID)), nil, 0o600)

	if _, err := OpenLedger(dir); err != nil {
		t.Fatal(err)
	}
	group.Terminate()
	for command, want := range map[*exec.Cmd]string{
		leftover: "was killed by SIGKILL", bystander: "was killed by SIGTERM",
	} {
		_ = command.Wait()
		if got := Ending(command.ProcessState.Sys().(syscall.WaitStatus)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if records, _ := os.ReadDir(dir); len(records) > 0 {
		t.Errorf("%v are left", records)
	}
}
