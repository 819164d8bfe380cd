//go:build go1.21

package gohost

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// DebugVariable is the port on which a compiled package lets Delve listen.
const DebugVariable = "FISSION_DEBUG_PORT"

// Debug is set in the Load of a function that an editor may attach to.
type Debug struct {
	Port int `json:"port"`
	// Source is the folder of which Root is a copy.
	Source string `json:"source"`
}

// attachDelve makes Delve a child, so that it ends with this process's group.
func attachDelve(port string) {
	// Most Linux systems let a process be traced only by its ancestors, unless it allows others. The syscall
	// package has prctl's number only on Linux, and this file is compiled on macOS too.
	const setPtracer = 0x59616d61
	if prctl, known := map[string]uintptr{"amd64": 157, "arm64": 167}[runtime.GOARCH]; known && runtime.GOOS == "linux" {
		_, _, _ = syscall.RawSyscall(prctl, setPtracer, uintptr(os.Getpid()), 0)
	}
	delve := exec.Command("dlv", "attach", strconv.Itoa(os.Getpid()), "--headless", "--accept-multiclient", "--continue",
		"--listen", "127.0.0.1:"+port)
	delve.Stderr = os.Stderr
	if err := delve.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "cannot start Delve:", err)
		return
	}
	// Delve answers once it has stopped this process, and we read the answer once it has let us go on.
	// A client that connected in between would take the process for stopped, and hang.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			fmt.Fprintln(conn, `{"method": "RPCServer.GetVersion", "params": [{}], "id": 1}`)
			_, _ = bufio.NewReader(conn).ReadString('\n')
			_ = conn.Close()
			return
		}
	}
}
