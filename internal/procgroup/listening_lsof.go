package procgroup

import (
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// listeningByLsof is Listening for a system without Linux's /proc.
func listeningByLsof() []Listener {
	// It exits with 1 if it finds nothing.
	output, _ := exec.Command("/usr/sbin/lsof", "-nP", "-Fn", "-a", "-g", strconv.Itoa(unix.Getpgrp()),
		"-p", "^"+strconv.Itoa(os.Getpid()), "-iTCP", "-sTCP:LISTEN").Output()
	return parseLsof(string(output))
}

// parseLsof reads lines such as "n*:3000" and "n[::1]:3000", which follow one such as "p123" that names their process.
func parseLsof(output string) (listeners []Listener) {
	var pid int
	for line := range strings.FieldsSeq(output) {
		if number, isProcess := strings.CutPrefix(line, "p"); isProcess {
			pid, _ = strconv.Atoi(number)
		}
		name, isName := strings.CutPrefix(line, "n")
		if address, err := netip.ParseAddrPort(strings.Replace(name, "*", "0.0.0.0", 1)); isName && err == nil {
			listeners = append(listeners, Listener{Address: address, pid: pid})
		}
	}
	return listeners
}
