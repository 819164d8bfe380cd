package pack

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"fission.local/fission/internal/limits"
)

// BenchmarkUnpackDependencies measures what 10,000 installed files add to a function's first start, and to the first
// start of its next version.
func BenchmarkUnpackDependencies(b *testing.B) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for n := range 10_000 {
		entry, _ := archive.Create(fmt.Sprintf("node_modules/%d/lib/%d/%d.js", n/50, n/10, n))
		for line := range 100 {
			fmt.Fprintf(entry, "exports.value%d = require('./%d');\n", line, n*line)
		}
	}
	if err := archive.Close(); err != nil {
		b.Fatal(err)
	}
	content := bytes.NewReader(packed.Bytes())
	unpack := func(b *testing.B, shared *Shared) {
		dir := filepath.Join(b.TempDir(), "code")
		if _, err := shared.Unpack(b.Context(), Whole, content, content.Size(), dir, limits.Limits{}); err != nil {
			b.Fatal(err)
		}
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			unpack(b, &Shared{Folders: []string{"node_modules"}})
		}
	})
	b.Run("next", func(b *testing.B) {
		shared := &Shared{Folders: []string{"node_modules"}}
		unpack(b, shared)
		for b.Loop() {
			unpack(b, shared)
		}
	})
}
