//go:build !linux

package apphost

import "os/exec"

// start leaves the command's ports as they are, since only Linux can redirect them.
func (a *app) start(command *exec.Cmd) error { return command.Start() }
