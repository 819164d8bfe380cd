package brokertest

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/testutil/prereq"
)

// Installed returns the folder that a variable names, and skips the test without it.
func Installed(tb testing.TB, variable string) string {
	tb.Helper()
	if os.Getenv(variable) == "" {
		prereq.Missing(tb, variable+` is not set; install it with: eval "$(.ci/servers FOLDER)"`)
	}
	return os.Getenv(variable)
}

// Process is a server that a test may kill and start again. It ends with the test.
type Process struct {
	tb      testing.TB
	command func() *exec.Cmd
	ready   func() error
	log     string
	kill    func()
}

// StartProcess returns once ready succeeds.
func StartProcess(tb testing.TB, command func() *exec.Cmd, ready func() error) *Process {
	p := &Process{tb: tb, command: command, ready: ready, log: filepath.Join(tb.TempDir(), "log"), kill: func() {}}
	tb.Cleanup(p.Kill)
	p.Start()
	return p
}

// Start runs a server that has been killed, on the same ports and files.
func (p *Process) Start() {
	p.tb.Helper()
	log, err := os.Create(p.log)
	if err != nil {
		p.tb.Fatal(err)
	}
	defer log.Close()
	command, ended := p.command(), make(chan struct{})
	command.Stdout, command.Stderr = log, log
	group, err := procgroup.Unrecorded().Start(command)
	if err != nil {
		p.tb.Fatal(err)
	}
	go func() { _ = command.Wait(); close(ended) }()
	p.kill = func() { group.Kill(); <-ended; p.kill = func() {} }
	for deadline := time.After(5 * time.Minute); ; {
		if err = p.ready(); err == nil {
			return
		}
		select {
		case <-time.After(250 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		output, _ := os.ReadFile(p.log)
		p.tb.Fatalf("the server did not start: %v\n%s", err, output)
	}
}

// Kill is kill -9.
func (p *Process) Kill() { p.kill() }

// Listening fails unless a port of 127.0.0.1 takes connections.
func Listening(port int) error {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	return conn.Close()
}

// FreePorts are below the range from which the system picks, so that none is taken while its server is down.
func FreePorts(tb testing.TB, count int) (ports []int) {
	for range 10_000 {
		port := 10_000 + rand.IntN(20_000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer listener.Close()
			if ports = append(ports, port); len(ports) == count {
				return ports
			}
		}
	}
	tb.Fatal("no port is free")
	return nil
}

// Certificate returns one for 127.0.0.1 that is its own authority, and its key, both as PEM.
func Certificate(tb testing.TB) (certificate, key []byte) {
	source := httptest.NewTLSServer(nil)
	source.Close()
	pair := source.TLS.Certificates[0]
	encoded, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		tb.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})
}

// WriteFile writes a server's file into a folder, and returns its path.
func WriteFile(tb testing.TB, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}
