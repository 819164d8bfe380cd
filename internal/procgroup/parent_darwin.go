package procgroup

import "golang.org/x/sys/unix"

// IsParentOf reports whether the group's leader has started a process.
func (g *Group) IsParentOf(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && int(info.Eproc.Ppid) == g.PID
}
