package procgroup

import "strings"

// Tail keeps the end of a command's output, which is where a failure's cause is.
type Tail struct {
	Size int
	kept []byte
}

func (t *Tail) Write(output []byte) (int, error) {
	t.kept = append(t.kept, output...)
	t.kept = t.kept[max(0, len(t.kept)-t.Size):]
	return len(output), nil
}

func (t *Tail) String() string { return strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "")) }
