// Package rabbitmqtest starts RabbitMQ.
package rabbitmqtest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/brokertest"
)

// MessageBytes is the largest message that the server takes.
const MessageBytes = 2 << 20

// Server has one account, which both URLs hold. SecureURL needs TLS.
type Server struct {
	*brokertest.Process
	URL, SecureURL string
	Certificate    []byte
}

const config = `
listeners.tcp.1 = 127.0.0.1:%[1]d
listeners.ssl.1 = 127.0.0.1:%[2]d
distribution.listener.interface = 127.0.0.1
ssl_options.certfile = %[3]s
ssl_options.keyfile = %[4]s
ssl_options.verify = verify_none
default_user = app
default_pass = sesame
max_message_size = %[5]d
log.console = true
log.console.level = warning
log.file = false
`

// Start also runs Erlang's name server, which RabbitMQ would otherwise leave behind as a daemon.
func Start(tb testing.TB) *Server {
	prefix, dir, ports := brokertest.Installed(tb, "FISSION_TEST_RABBITMQ"), tb.TempDir(), brokertest.FreePorts(tb, 4)
	certificate, key := brokertest.Certificate(tb)
	write := func(name, content string) string { return brokertest.WriteFile(tb, dir, name, content) }
	variables := []string{
		"PATH=" + filepath.Join(prefix, "bin") + ":" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
		"RABBITMQ_CONFIG_FILE=" + write("rabbitmq.conf", fmt.Sprintf(config, ports[0], ports[1],
			write("certificate.pem", string(certificate)), write("key.pem", string(key)), MessageBytes)),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + write("plugins", "[]."), "RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE=" + dir,
		fmt.Sprint("RABBITMQ_DIST_PORT=", ports[2]), fmt.Sprint("ERL_EPMD_PORT=", ports[3]), "ERL_EPMD_ADDRESS=127.0.0.1",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none",
	}
	program := func(path string) func() *exec.Cmd {
		return func() *exec.Cmd {
			command := exec.Command(filepath.Join(prefix, path))
			command.Env, command.Dir = variables, dir
			return command
		}
	}
	brokertest.StartProcess(tb, program("bin/epmd"), func() error { return brokertest.Listening(ports[3]) })
	s := &Server{
		URL:       fmt.Sprint("amqp://app:sesame@127.0.0.1:", ports[0]),
		SecureURL: fmt.Sprint("amqps://app:sesame@127.0.0.1:", ports[1]), Certificate: certificate,
	}
	s.Process = brokertest.StartProcess(tb, program("lib/rabbitmq/sbin/rabbitmq-server"), func() error {
		conn, err := amqp.Dial(s.URL)
		if err != nil {
			return err
		}
		return cmp.Or(conn.Close(), brokertest.Listening(ports[1])) // That listener starts later.
	})
	return s
}
