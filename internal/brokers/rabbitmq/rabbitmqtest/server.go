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
listeners.tcp.1 = %[1]s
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

// Start listens on loopback.
func Start(tb testing.TB) *Server { return StartOn(tb, "127.0.0.1") }

// StartOn has URL on one of this machine's IP addresses. It also runs Erlang's name server,
// which RabbitMQ would otherwise leave behind as a daemon.
func StartOn(tb testing.TB, host string) *Server {
	prefix, dir, ports := brokertest.Installed(tb, "FISSION_TEST_RABBITMQ"), tb.TempDir(), brokertest.FreePorts(tb, 4)
	address := fmt.Sprint(host, ":", ports[0])
	certificate, key := brokertest.Certificate(tb)
	write := func(name, content string) string { return brokertest.WriteFile(tb, dir, name, content) }
	variables := []string{
		"PATH=" + filepath.Join(prefix, "bin") + ":" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
		"RABBITMQ_CONFIG_FILE=" + write("rabbitmq.conf", fmt.Sprintf(config, address, ports[1],
			write("certificate.pem", string(certificate)), write("key.pem", string(key)), MessageBytes)),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + write("plugins", "[]."), "RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE=" + dir,
		fmt.Sprint("RABBITMQ_DIST_PORT=", ports[2]), fmt.Sprint("ERL_EPMD_PORT=", ports[3]), "ERL_EPMD_ADDRESS=127.0.0.1",
		// By default the server looks for consumers' timeouts only once a minute.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none -rabbit channel_tick_interval 200",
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
		URL:       "amqp://app:sesame@" + address,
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
