package apphost

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strings"
	"time"

	"fission.local/fission/internal/runtimes/gohost"
)

// A port or a pod's address may pass to another function, and a command's server does not check whom a request is
// for. So a router first connects to the server, and then sends "OPTIONS *" to the instance's own address, with the
// function's UID. If this process answers, it has held the port all along, and the connection is to its server.
const (
	// ServerHeader has, in that request, the address that the router has connected to, or Refused, or nothing. In the
	// answer, which is 204 for the right address and otherwise 409, it has the right one. That lacks a host if it is the
	// pod's, and is empty if connections must come through the instance's own address.
	ServerHeader = "X-Fission-Function-Server"
	// Refused asks for the answer to wait until the server listens again.
	Refused = "refused"
)

const (
	// maxHeadBytes is above what the router lets through.
	maxHeadBytes = 2 << 20
	// lingerTime lets a caller read an answer before the unread rest of its request resets the connection.
	lingerTime = time.Second
)

// stream is a TCP or Unix connection.
type stream interface {
	net.Conn
	CloseWrite() error
}

// serve takes connections at the instance's own address.
func (a *app) serve(listener net.Listener) error {
	for {
		connection, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return err
		case err != nil: // It is short of descriptors.
			time.Sleep(20 * time.Millisecond)
		default:
			go a.handle(connection.(stream))
		}
	}
}

// handle answers a router's questions. At any other request, it joins the connection to the server for good.
func (a *app) handle(caller stream) {
	defer caller.Close()
	for {
		var received bytes.Buffer
		reader := textproto.NewReader(bufio.NewReader(io.TeeReader(io.LimitReader(caller, maxHeadBytes), &received)))
		line, err := reader.ReadLine()
		if err != nil {
			return
		}
		header, err := reader.ReadMIMEHeader()
		switch uid := header.Get(gohost.UIDHeader); {
		case err != nil:
			refuse(caller, "400 Bad Request")
			return
		case uid != "" && uid != a.uid:
			refuse(caller, "421 Misdirected Request\r\n"+gohost.MisdirectedHeader+": 1")
			return
		case !strings.HasPrefix(line, "OPTIONS * ") || header[ServerHeader] == nil:
			a.relay(caller, received.Bytes(), header["Upgrade"] != nil)
			return
		}
		status, connected := "204 No Content", header.Get(ServerHeader)
		if !a.confirm(connected) {
			status = "409 Conflict\r\nContent-Length: 0"
		}
		fmt.Fprintf(caller, "HTTP/1.1 %s\r\n%s: %s\r\n\r\n", status, ServerHeader, a.directAddress())
	}
}

func refuse(caller stream, status string) {
	fmt.Fprintf(caller, "HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status)
	linger(caller)
}

func linger(caller stream) {
	_ = caller.CloseWrite()
	_ = caller.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.Copy(io.Discard, caller)
}

// relay copies bytes both ways, beginning with those received already, until the server hangs up.
func (a *app) relay(caller stream, received []byte, upgrades bool) {
	if a.slots != nil {
		a.slots <- struct{}{}
		if !upgrades { // The connection then stands for one request.
			received = bytes.Replace(received, []byte("\n"), []byte("\nConnection: close\r\n"), 1)
		}
	}
	server, err := a.dial()
	if err == nil {
		go func() {
			if _, err := server.Write(received); err == nil {
				_, _ = io.Copy(server, caller)
			}
			_ = server.CloseWrite()
		}()
		_, err = io.Copy(caller, server)
		server.Close()
	}
	if a.slots != nil {
		<-a.slots
	}
	if err == nil {
		linger(caller)
	} else if tcp, ok := caller.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // An orderly close could pass for the end of an answer.
	}
}
