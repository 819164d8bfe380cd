package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSavesOfOneDevRunAreOneRevision(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		file := writeFile(t, "index.js", answering("first"))
		app := []string{filepath.Dir(file), "--name", c.namespace}
		c.run(t, append([]string{"deploy"}, app...)...)
		save(t, file, answering("second"))
		c.run(t, append([]string{"deploy"}, app...)...)

		dev := startPiped(t, c.command(append([]string{"dev"}, app...)...))
		dev.await(t, "✓ (deployed|up to date)")
		for i := range 12 {
			save(t, file, answering(fmt.Sprint("save ", i)))
			dev.await(t, "✓ deployed")
		}
		dev.end(t, os.Interrupt)
		eventually(t, func() error {
			if listed := c.run(t, "fn", "revisions", c.namespace); strings.Count(strings.TrimSpace(listed), "\n") != 3 {
				return fmt.Errorf("want two deploys and one save:\n%s", listed)
			}
			return nil
		})
		for _, want := range []string{"second", "first"} {
			c.run(t, "fn", "rollback", c.namespace)
			wantParts(t, c.run(t, "fn", "test", c.namespace), want)
		}
	})
}
