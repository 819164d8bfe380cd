package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
)

// Handler tries what the query says, and answers "ok" or the error.
func Handler(w http.ResponseWriter, r *http.Request) {
	var err error
	answer, with := "ok", r.FormValue("with")
	switch r.FormValue("do") {
	case "read":
		_, err = os.ReadFile(with)
	case "list":
		_, err = os.ReadDir(with)
	case "write":
		err = os.WriteFile(with, nil, 0o644)
	case "signal":
		pid, _ := strconv.Atoi(with)
		err = syscall.Kill(pid, 0)
	case "connect":
		_, err = net.Dial("unix", with)
	case "variable":
		answer = os.Getenv(with)
	}
	if err != nil {
		fmt.Println(err)
		answer = err.Error()
	}
	fmt.Fprint(w, answer)
}
