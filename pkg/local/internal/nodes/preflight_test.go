package nodes

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error %q lacks %q", err, part)
		}
	}
}

func TestLowInotifyLimitsAreNamed(t *testing.T) {
	machine := func(instances, watches string) fstest.MapFS {
		return fstest.MapFS{
			"proc/sys/fs/inotify/max_user_instances": {Data: []byte(instances + "\n")},
			"proc/sys/fs/inotify/max_user_watches":   {Data: []byte(watches + "\n")},
		}
	}
	wantError(t, CheckInotify(machine("8", "100"), 1), "max_user_instances is 8", "max_user_watches is 100", "sudo sysctl")
	wantError(t, CheckInotify(machine("128", "524288"), 6), "max_user_instances is 128")
	for name, root := range map[string]fstest.MapFS{"the kernel's old defaults": machine("128", "8192"), "a Mac": {}} {
		if err := CheckInotify(root, 3); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// engines leaves nothing on PATH but shell scripts of these names.
func engines(t *testing.T, scripts map[Engine]string) {
	folder := t.TempDir()
	for engine, script := range scripts {
		if err := os.WriteFile(filepath.Join(folder, string(engine)), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", folder)
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "")
}

func TestFindEngine(t *testing.T) {
	const stopped = "echo Cannot connect to the Docker daemon >&2; exit 1"
	engines(t, nil)
	_, _, err := FindEngine(t.Context(), "")
	wantError(t, err, "neither Docker nor Podman", "--driver embedded")

	engines(t, map[Engine]string{Docker: "echo permission denied >&2; exit 1"})
	_, _, err = FindEngine(t.Context(), "")
	wantError(t, err, "usermod")

	engines(t, map[Engine]string{Docker: stopped, Podman: "echo arm64"})
	if engine, arch, err := FindEngine(t.Context(), ""); engine != Podman || arch != "arm64" || err != nil {
		t.Errorf("found %q for %q, %v", engine, arch, err)
	}
	// A cluster stays with the engine that holds it.
	_, _, err = FindEngine(t.Context(), Docker)
	wantError(t, err, "Cannot connect to the Docker daemon", "systemctl start docker")
}

func TestATakenPortNamesItsHolder(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	taken := Mapping{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}

	engines(t,
		map[Engine]string{Docker: "echo 'other 127.0.0.1:1->80/tcp'; echo 'shop " + listener.Addr().String() + "->80/tcp'"})
	_, err = Docker.FreePorts(t.Context(), taken)
	wantError(t, err, "in use by the container shop")

	free := Mapping{Host: "127.0.0.1"}
	if ports, err := Docker.FreePorts(t.Context(), free, free); err != nil || ports[0] == 0 || ports[0] == ports[1] {
		t.Errorf("free ports: %v, %v", ports, err)
	}
}

func TestEachEngineIsAskedForItsCgroupVersion(t *testing.T) {
	for answer, want := range map[string]bool{"echo 1": true, "echo v1": true, "echo 2": false, "exit 1": false} {
		engines(t, map[Engine]string{Docker: answer})
		if got := Docker.HasCgroupV1(t.Context()); got != want {
			t.Errorf("%s: got %t", answer, got)
		}
	}
}

func TestCgroupV2NeedsInotifyInstancesForEachPod(t *testing.T) {
	machine := func(instances string) fstest.MapFS {
		return fstest.MapFS{
			"proc/sys/fs/inotify/max_user_instances": {Data: []byte(instances)}, "sys/fs/cgroup/cgroup.controllers": {},
		}
	}
	wantError(t, CheckInotify(machine("128"), 3), "at least 240")
	wantError(t, CheckInotifyForPods(machine("128"), 1), "about 24 pods", "sudo sysctl")
	if err := errors.Join(CheckInotify(machine("128"), 1), CheckInotifyForPods(machine("512"), 3)); err != nil {
		t.Error(err)
	}
}
