package procgroup

import "strconv"

// IsParentOf reports whether the group's leader has started a process.
func (g *Group) IsParentOf(pid int) bool {
	const parent = 4
	return statField(pid, parent) == strconv.Itoa(g.PID)
}
