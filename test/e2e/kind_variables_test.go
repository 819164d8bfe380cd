package e2e

import (
	"strings"
	"testing"
)

func TestKindAContainerGetsASecretAsAVariableThatNoPodSpecHolds(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	const server = `require('http').createServer((q,r)=>r.end(process.env.WORD)).listen(8000);` +
		`process.on('SIGTERM',()=>process.exit())`
	c.run(t, "secret", "create", "words", "--from-literal", "word=first-s3cret")
	c.run(t, "fn", "run-container", "fn", "--image", "node:22-slim", "--port", "8000", "--command", "node",
		"--args", "-e "+server, "--env-from-secret", "words/word:WORD")
	c.wantAnswer(t, "fn", "first-s3cret")
	c.run(t, "secret", "update", "words", "--from-literal", "word=second-s3cret")
	c.wantAnswer(t, "fn", "second-s3cret")
	const kinds = "deployments,replicasets,pods,functions,functionrevisions"
	objects, err := c.kubectl(t, "", "get", kinds, "-n", c.namespace, "-o", "yaml")
	if err != nil || strings.Contains(objects, "s3cret") || !strings.Contains(objects, "secretKeyRef") {
		t.Errorf("the objects should name the secret, and not hold it: %v\n%s", err, objects)
	}
}
