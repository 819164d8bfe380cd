package incluster

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestAProcessStopsPreemptingAndKeepsItsPriority(t *testing.T) {
	before, err := unix.SchedGetAttr(0, 0)
	if err == nil {
		err = StopPreempting()
	}
	if err != nil {
		t.Fatal(err)
	}
	if after, err := unix.SchedGetAttr(0, 0); err != nil || after.Policy != unix.SCHED_BATCH || after.Nice != before.Nice {
		t.Errorf("the policy went from %+v to %+v (%v)", before, after, err)
	}
}
