package http1

import "strings"

// textBlock holds the heads of several requests.
const textBlock = 2 << 10

// text makes many strings with one allocation. It never writes over one, so a string may outlive its request, and
// cannot come to hold a part of another's.
type text struct{ block strings.Builder }

func (t *text) keep(data []byte) string {
	if t.block.Cap()-t.block.Len() < len(data) {
		t.block.Reset()
		t.block.Grow(max(len(data), textBlock))
	}
	start := t.block.Len()
	t.block.Write(data)
	return t.block.String()[start:]
}
