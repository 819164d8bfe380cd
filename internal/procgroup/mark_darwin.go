package procgroup

// mark is always zero on macOS, where one process cannot set or read another's limits.
type mark uint64

func newMark(int) mark { return 0 }

func (mark) kill() {}
