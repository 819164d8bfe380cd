package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/brokers/kafka/kafkatest"
	"fission.local/fission/internal/brokers/rabbitmq/rabbitmqtest"
	"fission.local/fission/internal/testutil/prereq"
)

func TestKafkaTriggers(t *testing.T) {
	t.Parallel()
	server := kafkatest.Start(t, 4)
	c := embedded.private(t, "--kafka-brokers", server.Address)
	t.Run("a spec of Fission's runs unchanged", func(t *testing.T) {
		c.run(t, "secret", "create", "login", "--from-literal", "sasl=scram_sha512", "--from-literal", "tls=enable",
			"--from-literal", "username="+kafkatest.User, "--from-literal", "password="+kafkatest.Password,
			"--from-file", writeFile(t, "ca", string(server.Certificate)))
		runKEDASpec(t, c, "kafka",
			fmt.Sprintf("{bootstrapServers: '%s', consumerGroup: shop, topic: orders}", server.SecureAddress))
	})
	t.Run("messages survive kills", func(t *testing.T) {
		messagesSurviveKills(t, c, server.Process, "--mqtype", "kafka", "--mqtkind", "fission")
	})
}

func TestRabbitMQTriggers(t *testing.T) {
	t.Parallel()
	server, c := rabbitmqtest.Start(t), embedded.private(t)
	c.run(t, "secret", "create", "login", "--from-literal", "host="+server.URL)
	t.Run("a spec of Fission's runs unchanged", func(t *testing.T) {
		runKEDASpec(t, c, "rabbitmq", "{queueName: orders}")
	})
	t.Run("messages survive kills", func(t *testing.T) {
		messagesSurviveKills(t, c, server.Process, "--mqtype", "rabbitmq", "--secret", "login")
	})
}

// TestKindReadsFromKafkaAndRabbitMQ has the controller's pod reach servers on this machine.
func TestKindReadsFromKafkaAndRabbitMQ(t *testing.T) {
	if !longOr(true, false) {
		t.Skip("FISSION_TEST_FULL runs this long case; the same steps run on embedded")
	}
	t.Parallel()
	t.Run("Kafka", func(t *testing.T) {
		c := kind.shared(t)
		server := kafkatest.StartOn(t, c.hostAddress(t), 4)
		c.run(t, "secret", "create", "login", "--from-literal", "bootstrapServers="+server.Address)
		runKEDASpec(t, c, "kafka", "{consumerGroup: shop, topic: orders}")
	})
	t.Run("RabbitMQ", func(t *testing.T) {
		c := kind.shared(t)
		server := rabbitmqtest.StartOn(t, c.hostAddress(t))
		c.run(t, "secret", "create", "login", "--from-literal", "host="+server.URL)
		runKEDASpec(t, c, "rabbitmq", "{queueName: orders}")
	})
}

// hostAddress is where kind's pods reach this machine: the gateway of the nodes' network.
func (c *cluster) hostAddress(t *testing.T) string {
	gateway := docker(t, "inspect", "--format={{.NetworkSettings.Networks.kind.Gateway}}", c.controlPlane(t))
	own, err := net.InterfaceAddrs()
	if err != nil || len(gateway) != 1 {
		t.Fatalf("the gateway of kind's network is %q (%v)", gateway, err)
	}
	isGateway := func(address net.Addr) bool { return strings.HasPrefix(address.String(), gateway[0]+"/") }
	if !slices.ContainsFunc(own, isGateway) {
		prereq.Missing(t, "the container engine runs on another machine, as "+gateway[0]+" is no address of this one")
	}
	return gateway[0]
}

const kedaSpec = `apiVersion: fission.io/v1
kind: MessageQueueTrigger
metadata: {name: orders}
spec:
  functionref: {name: ship, type: name}
  messageQueueType: %s
  mqtkind: keda
  topic: orders
  respTopic: shipped
  errorTopic: failed
  maxRetries: 1
  contentType: text/plain
  metadata: %s
  secret: login
  pollingInterval: 30
  cooldownPeriod: 300
  minReplicaCount: 0
  maxReplicaCount: 100
`

// runKEDASpec takes a message to the response topic, and another through the error topic and a replay.
func runKEDASpec(t *testing.T, c *cluster, broker, metadata string) {
	c.needs(t, "node")
	c.run(t, "fn", "create", "ship", "--code", writeFile(t, "ship.js", `module.exports = async ({ request }) => {
		const { body, headers } = request;
		if (body === 'bad' && !process.env.FIXED) throw new Error('not today');
		return { status: 200, body: [body, headers['keda-topic'], headers['keda-message-key'], headers.trace].join(' ') };
	};`))
	specs := filepath.Join(t.TempDir(), "specs")
	c.run(t, "spec", "init", "--specdir", specs)
	if err := os.WriteFile(filepath.Join(specs, "orders.yaml"), fmt.Appendf(nil, kedaSpec, broker, metadata),
		0o600); err != nil {
		t.Fatal(err)
	}
	c.run(t, "spec", "apply", "--specdir", specs, "--validation", "false")
	c.run(t, "mqt", "wait", "orders")
	shows := func(command, pattern string) {
		t.Helper()
		eventually(t, func() error {
			if output, err := c.try(strings.Fields(command)...); !regexp.MustCompile(pattern).MatchString(output) {
				return fmt.Errorf("%s gave %q (%v), want %s", command, output, err, pattern) //nolint:errorlint // It may be nil.
			}
			return nil
		})
	}
	for _, body := range []string{"good", "bad"} {
		c.run(t, "topic", "publish", "orders", "--mqtrigger", "orders", "--data", body, "--key", "k7", "-H", "Trace: abc")
	}
	shows("topic read shipped --mqtrigger orders -o wide", `Message-Key="k7".* good orders k7 abc`)
	shows("topic read failed --mqtrigger orders -o wide", `not today.*RecycleCounter="2".* bad`)
	shows("mqt list", `(?m)^orders .* Ready .* 0 +1$`)
	c.run(t, "fn", "update", "ship", "--env-var", "FIXED=yes")
	wantText(t, c.run(t, "topic", "replay", "failed"), "1 message replayed")
	shows("topic read shipped --mqtrigger orders", `bad orders k7 abc`)
	wantText(t, c.run(t, "topic", "replay", "failed"), "0 messages replayed")
	c.run(t, "mqt", "delete", "orders")
}
