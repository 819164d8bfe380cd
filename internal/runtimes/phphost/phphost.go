// Package phphost serves a folder of PHP scripts as an instance of a function. It is the web server in front of
// PHP-FPM: it sends files itself, and passes requests for scripts on.
package phphost

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/gohost"
)

// Role is this program's role as the runtime's process. Its argument is the path of php-fpm.
const Role = "php-host"

const (
	// socket is relative to this process's private folder, whose own path may be too long for a socket.
	socket   = "fpm.sock"
	pingPath = "/fission-ping"
)

// settings take the private folder, the most requests at once, and the largest body.
const settings = `[global]
error_log = "%[1]s/log"
log_level = warning
log_limit = 65536
[app]
listen = "%[1]s/` + socket + `"
pm = dynamic
pm.max_children = %[2]d
pm.start_servers = 1
pm.min_spare_servers = 1
pm.max_spare_servers = %[2]d
ping.path = ` + pingPath + `
clear_env = no
catch_workers_output = yes
decorate_workers_output = no
php_value[display_errors] = off
php_value[log_errors] = on
php_value[variables_order] = EGPCS
php_value[post_max_size] = %[3]d
php_value[upload_max_filesize] = %[3]d
php_admin_value[fastcgi.logging] = off
`

// Main serves the function that the agent names, until ctx ends.
func Main(ctx context.Context, fpm string) error {
	private, err := os.MkdirTemp("", "php")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	failed := make(chan error, 2)
	go func() {
		failed <- gohost.Serve(func(load gohost.Load) (http.Handler, error) { return start(ctx, load, fpm, private, failed) })
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// start returns once PHP answers.
func start(ctx context.Context, load gohost.Load, fpm, private string, failed chan<- error) (http.Handler, error) {
	root := filepath.Join(apphost.Folder(&load), load.Entrypoint)
	if info, err := os.Stat(root); err != nil || !info.IsDir() || !filepath.IsLocal(load.Entrypoint) {
		return nil, fmt.Errorf("the entrypoint of a PHP app is the folder to serve, such as public, and %q is none",
			load.Entrypoint)
	}
	configuration := fmt.Appendf(nil, settings, private, load.Requests, load.BodyBytes)
	if err := errors.Join(os.Chdir(private), os.WriteFile("fpm.conf", configuration, 0o600)); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	inherited, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer inherited.Close()
	command := exec.Command(fpm, "--nodaemonize", "--force-stderr", "--allow-to-run-as-root",
		"--fpm-config", filepath.Join(private, "fpm.conf"), "-d", "expose_php=off")
	command.Stdout, command.Stderr, command.ExtraFiles = os.Stdout, os.Stderr, []*os.File{inherited}
	command.Env = append(os.Environ(), "FPM_SOCKETS="+filepath.Join(private, socket)+"=3")
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() { failed <- errors.Join(errors.New("php-fpm has ended"), command.Wait()) }()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(load.StartSeconds)*time.Second)
	defer cancel()
	ping := map[string]string{"REQUEST_METHOD": "GET", "SCRIPT_NAME": pingPath, "SCRIPT_FILENAME": pingPath}
	answer, err := call(ctx, ping, nil)
	if err != nil {
		return nil, fmt.Errorf("php-fpm does not answer: %w", err)
	}
	return &site{root: root, bodyBytes: load.BodyBytes}, answer.body.Close()
}
