package local

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

// defaultPort is the router's port, unless it is taken or the user chooses another.
const defaultPort = 31314

// choosePort keeps a cluster's URL unless it is told otherwise. It does not try the remembered
// port, which the cluster itself may hold.
func choosePort(listen string, given, remembered *int, progress Progress) (int, error) {
	switch {
	case remembered != nil && (given == nil || *given == 0 || *given == *remembered):
		return *remembered, nil
	case given != nil:
		return freePort(listen, *given)
	}
	port, err := freePort(listen, defaultPort)
	if err != nil {
		if port, err = freePort(listen, 0); err == nil {
			progress.Notef("Port %d is taken, so the router gets port %d", defaultPort, port)
		}
	}
	return port, err
}

// freePort returns port if the router could listen there, or for zero, any such port.
func freePort(listen string, port int) (int, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(listen, strconv.Itoa(port)))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return 0, errPortTaken(listen, port)
	case errors.Is(err, syscall.EACCES):
		return 0, errPortPrivileged(port)
	case err != nil:
		return 0, fmt.Errorf("the router cannot listen there: %w\n"+
			"Choose an address of this machine with --listen, and a port from 1024 to 65535 with --port", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func errPortTaken(listen string, port int) error {
	return fmt.Errorf("port %d on %s is taken by another program\n"+
		"Stop that program (\"lsof -i :%[1]d\" names it), or choose another port: fission up --port N", port, listen)
}

func errPortPrivileged(port int) error {
	return fmt.Errorf("only root may listen on port %d here\n"+
		"Choose a --port from 1024 to 65535, or on Linux allow it for every user:\n"+
		"echo net.ipv4.ip_unprivileged_port_start=%[1]d | sudo tee /etc/sysctl.d/50-fission.conf && sudo sysctl --system",
		port)
}

// explainPort adds advice to a failure to listen at an address.
func explainPort(address string, err error) error {
	host, text, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(text)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return errPortTaken(host, port)
	case errors.Is(err, syscall.EACCES):
		return errPortPrivileged(port)
	}
	return err
}

// routerURL is where this machine reaches the router of a local cluster.
func (o UpOptions) routerURL() string {
	if o.Port == nil {
		return ""
	}
	host := o.Listen
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(*o.Port))
}
