package e2e

import (
	"strconv"
	"testing"
)

// modelRegressions are shrunk findings that random scripts are slow to reach.
var modelRegressions = []string{
	"declare; deploy main good; deploy staging good; dev as-app",
	"subscribe plain; worker 400; flood; restore",
	"deploy main good; protect staging by-deploy; write-specs; apply staging good; promote staging pr-1",
}

func TestModelRegressions(t *testing.T) {
	t.Parallel()
	for n, text := range modelRegressions {
		mt := newModelTest(t, embedded, 0, 0)
		mt.given = text
		t.Run(strconv.Itoa(n), mt.search)
	}
}
