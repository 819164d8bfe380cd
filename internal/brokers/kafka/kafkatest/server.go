// Package kafkatest starts Apache Kafka, as one node in KRaft mode.
package kafkatest

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/brokertest"
)

// The account that the secure listener takes, with every mechanism.
const (
	User     = "app"
	Password = "sesame"
)

// Server listens on Address in the clear, and on SecureAddress with TLS and SASL.
type Server struct {
	*brokertest.Process
	Address, SecureAddress string
	Certificate            []byte
	// Client writes each record to the partition that it names.
	Client *kgo.Client
}

const properties = `
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%[3]d
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://%[1]s,SASL_SSL://127.0.0.1:%[2]d,CONTROLLER://127.0.0.1:%[3]d
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs=%[4]s
num.partitions=%[5]d
auto.create.topics.enable=false
ssl.keystore.type=PEM
ssl.keystore.location=%[6]s
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=%[7]s.plain.PlainLoginModule required user_app="sesame";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=%[7]s.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=%[7]s.scram.ScramLoginModule required;
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.enable=false
`

// Start gives each new topic that many partitions.
func Start(tb testing.TB, partitions int) *Server { return StartOn(tb, "127.0.0.1", partitions) }

// StartOn has Address on another of this machine's IP addresses.
func StartOn(tb testing.TB, host string, partitions int) *Server {
	jars, dir, ports := brokertest.Installed(tb, "FISSION_TEST_KAFKA"), tb.TempDir(), brokertest.FreePorts(tb, 3)
	address := fmt.Sprint(host, ":", ports[0])
	certificate, key := brokertest.Certificate(tb)
	config := brokertest.WriteFile(tb, dir, "server.properties", fmt.Sprintf(properties,
		address, ports[1], ports[2], filepath.Join(dir, "data"), partitions,
		brokertest.WriteFile(tb, dir, "server.pem", string(key)+string(certificate)), "org.apache.kafka.common.security"))
	java := func(args ...string) *exec.Cmd {
		return exec.Command("java", slices.Concat([]string{
			"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(jars, "*"),
		}, args)...)
	}
	account := fmt.Sprintf("=[name=%s,password=%s]", User, Password)
	output, err := java("kafka.tools.StorageTool", "format", "-t", "Zmlzc2lvbi10ZXN0LWthZg", "-c", config,
		"--add-scram", "SCRAM-SHA-256"+account, "--add-scram", "SCRAM-SHA-512"+account).CombinedOutput()
	s := &Server{
		Address: address, SecureAddress: fmt.Sprint("127.0.0.1:", ports[1]), Certificate: certificate,
	}
	if err == nil {
		s.Client, err = kgo.NewClient(kgo.SeedBrokers(s.Address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchMaxBytes(16<<20))
	}
	if err != nil {
		tb.Fatalf("%v\n%s", err, output)
	}
	tb.Cleanup(s.Client.Close)
	s.Process = brokertest.StartProcess(tb, func() *exec.Cmd { return java("kafka.Kafka", config) }, func() error {
		if err := s.Client.Ping(tb.Context()); err != nil {
			return err
		}
		// Asking for any group's offsets makes Kafka set up its coordinator.
		offsets, err := kadm.NewClient(s.Client).FetchOffsets(tb.Context(), "nobody")
		return cmp.Or(err, offsets.Error())
	})
	return s
}

// CreateTopic makes a topic with a number of partitions.
func (s *Server) CreateTopic(tb testing.TB, name string, partitions int32) {
	if _, err := kadm.NewClient(s.Client).CreateTopic(tb.Context(), partitions, 1, nil, name); err != nil {
		tb.Fatal(err)
	}
}
