package nats

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/brokers/brokertest"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
)

func contractServer(connect func() (broker.Broker, error), stop func()) brokertest.Server {
	return brokertest.Server{
		Connect: connect, Stop: stop, TooLarge: 2 << 20,
		Metadata: map[string]string{"parallelism": "1", "ackWait": "2s"}, Redelivery: 2 * time.Second,
	}
}

func TestBuiltinBrokerKeepsTheContract(t *testing.T) {
	t.Parallel()
	builtin := &Builtin{Dir: t.TempDir(), Limits: limits.Default()}
	t.Cleanup(builtin.Close)
	brokertest.Run(t, contractServer(func() (broker.Broker, error) { return builtin.Namespace("default") }, builtin.Close))
}

func TestUsersOwnServerKeepsTheContract(t *testing.T) {
	t.Parallel()
	running, spec := startServer(t, &server.Options{})
	connect := func() (broker.Broker, error) { return dial(t.Context(), spec, nil) }
	brokertest.Run(t, contractServer(connect, running.Shutdown))
}

// startServer returns a NATS server, and the spec of a trigger that reads from it.
func startServer(t *testing.T, options *server.Options) (*server.Server, *api.MessageQueueTriggerSpec) {
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	options.JetStream, options.StoreDir = true, t.TempDir()
	running, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	running.Start()
	t.Cleanup(func() { running.Shutdown(); running.WaitForShutdown() })
	if !running.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return running, &api.MessageQueueTriggerSpec{Metadata: map[string]string{"natsServer": running.ClientURL()}}
}
