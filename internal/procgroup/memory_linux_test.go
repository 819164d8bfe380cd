package procgroup

import (
	"bufio"
	"os/exec"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestFreeMemoryIsTheLeastThatAnyLimitLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no limit": {map[string]string{"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"}, 8192},
		"a parent's limit": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n",
			"sys/fs/cgroup/a/memory.max": "5000\n", "sys/fs/cgroup/a/memory.stat": "anon_thp 7\nanon 1000\nfile 3000\n",
		}, 4000},
		"version 1, in a container": {map[string]string{
			"proc/self/cgroup":                           "5:cpu:/x\n4:memory:/docker/x\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "3000\n",
			"sys/fs/cgroup/memory/memory.stat":           "rss 1\ntotal_rss 500\n",
		}, 2500},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 99 kB\nMemAvailable:    8 kB\n")}}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := freeMemory(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestAGroupsMemoryIncludesItsLeadersChildren(t *testing.T) {
	const held = 8 << 20
	leader := exec.Command("sh", "-c", `(text=$(head -c 8388608 /dev/zero | tr '\0' x); echo; sleep 60; echo "$text"); :`)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := leader.StdoutPipe()
	if err != nil || leader.Start() != nil {
		t.Fatal("the shell did not start", err)
	}
	pid := leader.Process.Pid
	defer func() { _, _ = syscall.Kill(-pid, syscall.SIGKILL), leader.Wait() }()
	bufio.NewScanner(output).Scan()
	if got := GroupMemory([]int{pid})[pid]; got < held {
		t.Errorf("the group has %d bytes, of which a child alone holds %d", got, held)
	}
}
