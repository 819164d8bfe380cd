package nodes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"syscall"
)

const inotifyFix = "Raise them with: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288"

// CheckInotify refuses limits under which count nodes would fail, with errors that do not say
// why. Root is the machine's file system. One without these limits, such as a Mac's, passes.
func CheckInotify(root fs.FS, count int) error {
	var low []string
	for _, limit := range []struct {
		name    string
		perNode int
	}{{"max_user_instances", instancesPerNode(root)}, {"max_user_watches", 2500}} {
		text, _ := fs.ReadFile(root, "proc/sys/fs/inotify/"+limit.name)
		if value, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && value < limit.perNode*count {
			low = append(low,
				fmt.Sprintf("fs.inotify.%s is %d, and must be at least %d", limit.name, value, limit.perNode*count))
		}
	}
	if len(low) == 0 {
		return nil
	}
	return fmt.Errorf("inotify's limits are too low for this cluster: %s\n%s", strings.Join(low, "; "), inotifyFix)
}

// With cgroup v2, containerd's shims hold an inotify instance for each container, the pause containers included.
const instancesPerPod = 2

func hasCgroupV2(root fs.FS) bool {
	_, err := fs.Stat(root, "sys/fs/cgroup/cgroup.controllers")
	return err == nil
}

// instancesPerNode allows for the node's own programs, and with cgroup v2 for the pods of Kubernetes and of ours.
func instancesPerNode(root fs.FS) int {
	if hasCgroupV2(root) {
		return 40 + 20*instancesPerPod
	}
	return 40
}

// CheckInotifyForPods warns of a limit under which the nodes start, but run out once there are some dozen functions.
func CheckInotifyForPods(root fs.FS, count int) error {
	text, _ := fs.ReadFile(root, "proc/sys/fs/inotify/max_user_instances")
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	pods := (limit - instancesPerNode(root)*count) / instancesPerPod
	if err != nil || !hasCgroupV2(root) || pods < 0 || pods >= 100 {
		return nil
	}
	return fmt.Errorf("inotify's limits leave room for about %d pods of functions\n%s", pods, inotifyFix)
}

// FreePorts returns the ports of mappings, with a free one in place of each 0. It fails if
// one is taken, and names the container that has it if one does.
func (e Engine) FreePorts(ctx context.Context, mappings ...Mapping) (ports []int, _ error) {
	for _, mapping := range mappings {
		listener, err := net.Listen("tcp", net.JoinHostPort(mapping.Host, strconv.Itoa(mapping.Port)))
		switch {
		case err == nil:
			defer listener.Close() // Held until then, no two choices are the same.
			ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
		case errors.Is(err, syscall.EACCES):
			ports = append(ports, mapping.Port) // The engine may take a low port though we may not.
		case errors.Is(err, syscall.EADDRINUSE):
			return nil, fmt.Errorf("port %d is already in use by %s", mapping.Port, e.holder(ctx, mapping.Port))
		default:
			return nil, err
		}
	}
	return ports, nil
}

func (e Engine) holder(ctx context.Context, port int) string {
	containers, _ := e.run(ctx, "ps", "--format", "{{.Names}} {{.Ports}}")
	for line := range strings.Lines(containers) {
		if name, ports, _ := strings.Cut(line, " "); strings.Contains(ports, fmt.Sprintf(":%d->", port)) {
			return "the container " + name
		}
	}
	return "another program"
}
