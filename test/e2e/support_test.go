package e2e

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestASupportDumpHasTheStateAndNoSecret(t *testing.T) {
	t.Parallel()
	t.Run("Embedded", func(t *testing.T) {
		c := embedded.private(t)
		checkSupportDump(t, c, "logs/server.log")
		c.run(t, "down")
		wantText(t, supportDump(t, c), "problems.txt")
	})
	t.Run("Kind", func(t *testing.T) { checkSupportDump(t, kind.shared(t), "logs/router-") })
}

func checkSupportDump(t *testing.T, c *cluster, log string) {
	c.needs(t, "node")
	c.run(t, "secret", "create", "db", "--from-literal", `PASSWORD=hunter2-"secret"`)
	c.run(t, "fn", "create", "leaky", "--env-from-secret", "db", "--env-var", "KEY=hunter2-variable", "--code",
		writeFile(t, "leaky.js", `// hunter2-code
		module.exports = () => { console.log(process.env.PASSWORD, process.env.KEY); process.exit(1) }`))
	// The command line refuses such a password, and a spec may still have one.
	orders := &api.MessageQueueTrigger{Spec: api.MessageQueueTriggerSpec{
		FunctionReference: api.FunctionReference{Name: "leaky"}, Topic: "in", MessageQueueType: api.QueueRabbitMQ,
		Metadata: map[string]string{"host": "amqp://app:hunter2@127.0.0.1:9/"},
	}}
	orders.Name, orders.Namespace = "orders", c.namespace
	if _, err := c.client(t).Objects(api.KindMessageQueueTrigger).Create(t.Context(), orders); err != nil {
		t.Fatal(err)
	}
	_, _ = c.try("fn", "test", "leaky")
	eventually(t, func() error {
		live, err := c.client(t).Live(t.Context(), c.namespace)
		if !strings.Contains(fmt.Sprint(live.Events), "hunter2") {
			return errors.Join(err, errors.New("no event quotes the output of the crash"))
		}
		return nil
	})
	report := supportDump(t, c)
	wantParts(t, report, log, "doctor.json", `"name": "leaky"`, "exited with code 1")
	if strings.Contains(report, c.client(t).Token) {
		t.Error("the report has the token")
	}
}

// supportDump returns each file's name and content.
func supportDump(t *testing.T, c *cluster) (text string) {
	file := filepath.Join(t.TempDir(), "report.zip")
	c.run(t, "support", "dump", "--file", file)
	archive, err := zip.OpenReader(file)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	for _, entry := range archive.File {
		content, _ := fs.ReadFile(archive, entry.Name)
		for line := range strings.Lines(string(content)) {
			if strings.Contains(line, "hunter2") {
				t.Errorf("%s has a secret: %s", entry.Name, line)
			}
		}
		text += entry.Name + "\n" + string(content)
	}
	return text
}
