// A fixed port on all addresses of both kinds, beside one for metrics.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
)

func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func main() {
	metrics, err := net.Listen("tcp", ":9090")
	if err != nil {
		panic(err)
	}
	go http.Serve(metrics, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "metrics") }))
	listener, err := net.Listen("tcp", ":3000")
	if err != nil {
		panic(err)
	}
	http.HandleFunc("/name", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("NAME")) })
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		address := listener.Addr().(*net.TCPAddr)
		fmt.Fprintln(w, get("http://127.0.0.1:3000/name"), get("http://localhost:3000/name"), get("http://localhost:9090"),
			address.IP, address.Port)
	})
	panic(http.Serve(listener, nil))
}
